slice_name: The odds of exceeding each budget
description: At risk is the 95th percentile of spend, less the forecast.
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [period, currency, forecast, budget, p_above_budget, at_risk_95, state]
  order_by_cols: ['["period", true]']
  row_limit: 100
  show_cell_bars: false
  allow_render_html: false
  column_config:
    forecast: {d3NumberFormat: ',.0f'}
    budget: {d3NumberFormat: ',.0f'}
    at_risk_95: {d3NumberFormat: ',.0f'}
    p_above_budget: {d3NumberFormat: .0%}
  adhoc_filters:
  - {clause: WHERE, expressionType: SQL, sqlExpression: budget IS NOT NULL OR period_type = 'year'}
  conditional_formatting:
  - {column: state, operator: '=', targetValue: failed, colorScheme: '#f5c2c7', useGradient: false}
  - {column: state, operator: '=', targetValue: stale, colorScheme: '#f5c2c7', useGradient: false}
  - {column: state, operator: '=', targetValue: degraded, colorScheme: '#ffe69c', useGradient: false}
uuid: a7278411-9d81-5d8f-9a91-78576b25ca1e
dataset_uuid: 59fc5a92-2538-5157-b60e-3a0186b9219f
version: 1.0.0
