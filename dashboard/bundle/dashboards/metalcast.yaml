dashboard_title: metalcast
slug: metalcast
published: true
css: ''
uuid: 26840bbe-216e-57ff-ad29-87c91f6193ef
position:
  DASHBOARD_VERSION_KEY: v2
  ROOT_ID:
    id: ROOT_ID
    type: ROOT
    children: [GRID_ID]
  GRID_ID:
    id: GRID_ID
    type: GRID
    parents: [ROOT_ID]
    children: [ROW-todays_forecasts, ROW-outlook, ROW-spend_against_budget, ROW-accuracy_over_time,
      ROW-series_health, ROW-incidents]
  ROW-todays_forecasts:
    id: ROW-todays_forecasts
    type: ROW
    parents: [ROOT_ID, GRID_ID]
    children: [CHART-todays_forecasts]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-todays_forecasts:
    id: CHART-todays_forecasts
    type: CHART
    parents: [ROOT_ID, GRID_ID, ROW-todays_forecasts]
    children: []
    meta: {chartId: 1, uuid: 444d2fa4-cfdb-5aa4-a205-6757fe1fbd21, width: 12, height: 42}
  ROW-outlook:
    id: ROW-outlook
    type: ROW
    parents: [ROOT_ID, GRID_ID]
    children: [CHART-outlook, CHART-forecast_against_actual]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-outlook:
    id: CHART-outlook
    type: CHART
    parents: [ROOT_ID, GRID_ID, ROW-outlook]
    children: []
    meta: {chartId: 2, uuid: 6da4ec3d-e64f-56e8-9318-5ae2edad8bb9, width: 6, height: 46}
  CHART-forecast_against_actual:
    id: CHART-forecast_against_actual
    type: CHART
    parents: [ROOT_ID, GRID_ID, ROW-outlook]
    children: []
    meta: {chartId: 3, uuid: 2a72e4c1-eb2b-5a4c-aa3a-1b3213c70e6d, width: 6, height: 46}
  ROW-spend_against_budget:
    id: ROW-spend_against_budget
    type: ROW
    parents: [ROOT_ID, GRID_ID]
    children: [CHART-spend_against_budget, CHART-budget_risk]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-spend_against_budget:
    id: CHART-spend_against_budget
    type: CHART
    parents: [ROOT_ID, GRID_ID, ROW-spend_against_budget]
    children: []
    meta: {chartId: 6, uuid: 4bd8f011-c3f8-5961-9552-04165b9002aa, width: 6, height: 42}
  CHART-budget_risk:
    id: CHART-budget_risk
    type: CHART
    parents: [ROOT_ID, GRID_ID, ROW-spend_against_budget]
    children: []
    meta: {chartId: 7, uuid: a7278411-9d81-5d8f-9a91-78576b25ca1e, width: 6, height: 42}
  ROW-accuracy_over_time:
    id: ROW-accuracy_over_time
    type: ROW
    parents: [ROOT_ID, GRID_ID]
    children: [CHART-accuracy_over_time, CHART-coverage_over_time]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-accuracy_over_time:
    id: CHART-accuracy_over_time
    type: CHART
    parents: [ROOT_ID, GRID_ID, ROW-accuracy_over_time]
    children: []
    meta: {chartId: 4, uuid: da072319-83bd-5aba-9b38-7d45baa84fa3, width: 6, height: 38}
  CHART-coverage_over_time:
    id: CHART-coverage_over_time
    type: CHART
    parents: [ROOT_ID, GRID_ID, ROW-accuracy_over_time]
    children: []
    meta: {chartId: 5, uuid: 4161dba2-8ee1-56b9-9d53-b8289fec15d3, width: 6, height: 38}
  ROW-series_health:
    id: ROW-series_health
    type: ROW
    parents: [ROOT_ID, GRID_ID]
    children: [CHART-series_health, CHART-runs]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-series_health:
    id: CHART-series_health
    type: CHART
    parents: [ROOT_ID, GRID_ID, ROW-series_health]
    children: []
    meta: {chartId: 8, uuid: 1aafaa66-d27a-53a7-89cb-498e2e994fdc, width: 7, height: 42}
  CHART-runs:
    id: CHART-runs
    type: CHART
    parents: [ROOT_ID, GRID_ID, ROW-series_health]
    children: []
    meta: {chartId: 9, uuid: 454e4208-3269-52ed-b320-a7b85f7bf9ef, width: 5, height: 42}
  ROW-incidents:
    id: ROW-incidents
    type: ROW
    parents: [ROOT_ID, GRID_ID]
    children: [CHART-incidents]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-incidents:
    id: CHART-incidents
    type: CHART
    parents: [ROOT_ID, GRID_ID, ROW-incidents]
    children: []
    meta: {chartId: 10, uuid: 01803488-00d3-5361-b36d-01baa1cd3a32, width: 12, height: 28}
metadata:
  cross_filters_enabled: false
  filter_bar_orientation: HORIZONTAL
  label_colors: {Price: '#c8660a', Forecast: '#1f6fd0', 80% from: '#7fa9dd', 80% to: '#7fa9dd', Spend: '#1f6fd0',
    Budget: '#8a939e', live: '#1f6fd0', backtest: '#8a939e'}
  native_filter_configuration:
  - id: NATIVE_FILTER-series
    type: NATIVE_FILTER
    name: Series in the line charts
    filterType: filter_select
    targets:
    - datasetUuid: dd080f66-bb75-51a7-89d9-2fa45f89b2fd
      column: {name: series}
    controlValues: {multiSelect: false, defaultToFirstItem: true, enableEmptyFilter: true, sortAscending: true}
    requiredFirst: true
    defaultDataMask:
      extraFormData: {}
      filterState: {}
      ownState: {}
    cascadeParentIds: []
    scope:
      rootPath: [ROOT_ID]
      excluded: [1, 6, 7, 8, 9, 10]
version: 1.0.0
