slice_name: Spend against budget, by quarter
description: Needs [exposures] and spend.budgets in the settings.
viz_type: echarts_timeseries_bar
params:
  viz_type: echarts_timeseries_bar
  x_axis: period
  x_axis_sort: period
  x_axis_sort_asc: true
  metrics: [Spend, Budget]
  adhoc_filters:
  - {clause: WHERE, expressionType: SQL, sqlExpression: period_type = 'quarter'}
  row_limit: 100
  y_axis_format: SMART_NUMBER
  rich_tooltip: true
  showTooltipTotal: false
  showTooltipPercentage: false
  show_legend: true
uuid: 4bd8f011-c3f8-5961-9552-04165b9002aa
dataset_uuid: 59fc5a92-2538-5157-b60e-3a0186b9219f
version: 1.0.0
