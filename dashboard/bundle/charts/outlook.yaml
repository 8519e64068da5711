slice_name: The next three months
description: The newest forecast, for each of the next 63 sessions.
viz_type: echarts_timeseries_line
params:
  viz_type: echarts_timeseries_line
  x_axis: day
  metrics: [Price, Forecast, 80% from, 80% to]
  row_limit: 10000
  truncateYAxis: true
  y_axis_format: ',~g'
  x_axis_time_format: '%d %b'
  tooltipTimeFormat: '%a %d %b %Y'
  rich_tooltip: true
  showTooltipTotal: false
  showTooltipPercentage: false
  show_legend: true
uuid: 6da4ec3d-e64f-56e8-9318-5ae2edad8bb9
dataset_uuid: a0ea14bb-b34a-538b-b4e7-e41ac8fd801e
version: 1.0.0
