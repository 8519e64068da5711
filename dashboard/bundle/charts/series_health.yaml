slice_name: Pipeline health
description: It reads the clock, so it turns stale on its own.
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [series, state, sessions_behind, last_success_at, detail]
  order_by_cols: ['["state_rank", true]', '["series", true]']
  row_limit: 100
  show_cell_bars: false
  allow_render_html: false
  column_config:
    last_success_at: {d3TimeFormat: '%Y-%m-%d %H:%M'}
  conditional_formatting:
  - {column: state, operator: '=', targetValue: failed, colorScheme: '#f5c2c7', useGradient: false}
  - {column: state, operator: '=', targetValue: stale, colorScheme: '#f5c2c7', useGradient: false}
  - {column: state, operator: '=', targetValue: degraded, colorScheme: '#ffe69c', useGradient: false}
uuid: 1aafaa66-d27a-53a7-89cb-498e2e994fdc
dataset_uuid: fedc4c5c-91ac-5ba8-96c3-b1913e0a6f3a
version: 1.0.0
