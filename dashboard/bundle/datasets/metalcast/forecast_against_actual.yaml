table_name: forecast_against_actual
description: Three months of next-session headlines that were in time. A metric is empty unless one
  series is chosen.
schema: public
sql: |
  SELECT s.name AS series, f.target_date AS day, f.forecast, f.actual, f.lo_80, f.hi_80
  FROM bi_status st
  JOIN bi_series s USING (series_id)
  JOIN bi_forecasts f USING (series_id)
  WHERE f.model = 'headline' AND f.horizon = 1 AND NOT f.is_late AND f.actual IS NOT NULL
    AND f.origin_date > st.last_origin_date - 92
columns:
- {column_name: series, type: TEXT}
- {column_name: day, type: DATE, is_dttm: true}
- {column_name: forecast, type: DOUBLE PRECISION}
- {column_name: actual, type: DOUBLE PRECISION}
- {column_name: lo_80, type: DOUBLE PRECISION}
- {column_name: hi_80, type: DOUBLE PRECISION}
metrics:
- {metric_name: Price, expression: CASE WHEN COUNT(*) = 1 THEN MAX(actual) END}
- {metric_name: Forecast, expression: CASE WHEN COUNT(*) = 1 THEN MAX(forecast) END}
- {metric_name: 80% from, expression: CASE WHEN COUNT(*) = 1 THEN MAX(lo_80) END}
- {metric_name: 80% to, expression: CASE WHEN COUNT(*) = 1 THEN MAX(hi_80) END}
uuid: 00399fcc-b4b1-578b-91be-db91fc044d44
database_uuid: 84837689-15aa-5ef0-a410-78553001c660
version: 1.0.0
