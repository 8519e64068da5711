slice_name: The latest runs
description: An unfinished run is still going, or was killed.
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [started_at, outcome, series_published, series_failed]
  order_by_cols: ['["started_at", false]']
  row_limit: 100
  show_cell_bars: false
  allow_render_html: false
  column_config:
    started_at: {d3TimeFormat: '%Y-%m-%d %H:%M'}
  conditional_formatting:
  - {column: outcome, operator: '=', targetValue: failed, colorScheme: '#f5c2c7', useGradient: false}
uuid: 454e4208-3269-52ed-b320-a7b85f7bf9ef
dataset_uuid: d0b21f1b-9856-50bd-b377-d4ec2bcc2a52
version: 1.0.0
