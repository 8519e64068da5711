slice_name: Today's forecasts
description: The price should fall inside the 80% range four times in five.
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [series, state, unit, origin_date, origin_price, target_date, forecast, change, lo_80,
    hi_80, edition]
  order_by_cols: ['["state_rank", true]', '["series", true]']
  row_limit: 100
  show_cell_bars: false
  allow_render_html: false
  column_config:
    origin_date: {d3TimeFormat: '%a %d %b %Y'}
    target_date: {d3TimeFormat: '%a %d %b %Y'}
    origin_price: {d3NumberFormat: ',.2f'}
    forecast: {d3NumberFormat: ',.2f'}
    lo_80: {d3NumberFormat: ',.2f'}
    hi_80: {d3NumberFormat: ',.2f'}
    change: {d3NumberFormat: +.2%}
  conditional_formatting:
  - {column: state, operator: '=', targetValue: failed, colorScheme: '#f5c2c7', useGradient: false}
  - {column: state, operator: '=', targetValue: stale, colorScheme: '#f5c2c7', useGradient: false}
  - {column: state, operator: '=', targetValue: degraded, colorScheme: '#ffe69c', useGradient: false}
uuid: 444d2fa4-cfdb-5aa4-a205-6757fe1fbd21
dataset_uuid: b57368d0-4c4d-55ba-93a9-c68cc24017f9
version: 1.0.0
