slice_name: Prices inside the 80% range
description: One session ahead, in months with at least five scored forecasts.
viz_type: echarts_timeseries_line
params:
  viz_type: echarts_timeseries_line
  metrics: [Coverage]
  y_axis_format: .0%
  y_axis_bounds: [0, 1]
  annotation_layers:
  - {name: target, annotationType: FORMULA, value: '0.8', style: dashed, width: 1, show: true, showMarkers: false,
    color: '#808080'}
  x_axis: month
  time_grain_sqla: P1M
  groupby: [kind]
  row_limit: 10000
  markerEnabled: true
  truncate_metric: true
  x_axis_time_format: '%b %Y'
  tooltipTimeFormat: '%b %Y'
  rich_tooltip: true
  showTooltipTotal: false
  showTooltipPercentage: false
  show_legend: true
uuid: 4161dba2-8ee1-56b9-9d53-b8289fec15d3
dataset_uuid: 681ae8a6-6276-548c-ab7f-b9c1796d67f2
version: 1.0.0
