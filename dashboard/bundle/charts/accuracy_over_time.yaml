slice_name: 'Accuracy over time: squared error over no-change''s (lower is better)'
description: One session ahead, in months with at least five scored forecasts.
viz_type: echarts_timeseries_line
params:
  viz_type: echarts_timeseries_line
  metrics: [Error ratio]
  y_axis_format: .2f
  y_axis_bounds: [0, null]
  annotation_layers:
  - {name: no-change, annotationType: FORMULA, value: '1', style: dashed, width: 1, show: true, showMarkers: false,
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
uuid: da072319-83bd-5aba-9b38-7d45baa84fa3
dataset_uuid: 681ae8a6-6276-548c-ab7f-b9c1796d67f2
version: 1.0.0
