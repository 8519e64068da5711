slice_name: Incidents, open ones first
description: What alerts have told of, with or without a receiver. Open failures come before held prices.
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [began_at, ended, series, topic, message]
  order_by_cols: ['["priority", true]', '["ended_at", false]', '["began_at", false]']
  row_limit: 100
  show_cell_bars: false
  allow_render_html: false
  column_config:
    began_at: {d3TimeFormat: '%Y-%m-%d %H:%M'}
uuid: 01803488-00d3-5361-b36d-01baa1cd3a32
dataset_uuid: 4fa3c9c6-3e5a-5074-bf70-f986b361fcb2
version: 1.0.0
