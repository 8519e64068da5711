slice_name: Forecast against actual, one session ahead
description: Live forecasts where there were any, else backtests.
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
uuid: 2a72e4c1-eb2b-5a4c-aa3a-1b3213c70e6d
dataset_uuid: 00399fcc-b4b1-578b-91be-db91fc044d44
version: 1.0.0
