table_name: outlook
description: Four months of prices, and the newest headline. A metric is empty unless one series is
  chosen.
schema: public
sql: |
  SELECT s.name AS series, l.target_date AS day, NULL AS price, l.forecast, l.lo_80, l.hi_80
  FROM bi_latest l JOIN bi_series s USING (series_id)
  UNION ALL
  SELECT s.name, p.price_date, p.price, NULL, NULL, NULL
  FROM bi_latest l
  JOIN bi_series s USING (series_id)
  JOIN bi_prices p USING (series_id)
  WHERE l.horizon = 1 AND p.price_date BETWEEN l.origin_date - 120 AND l.origin_date
columns:
- {column_name: series, type: TEXT}
- {column_name: day, type: DATE, is_dttm: true}
- {column_name: price, type: DOUBLE PRECISION}
- {column_name: forecast, type: DOUBLE PRECISION}
- {column_name: lo_80, type: DOUBLE PRECISION}
- {column_name: hi_80, type: DOUBLE PRECISION}
metrics:
- {metric_name: Price, expression: CASE WHEN COUNT(*) = 1 THEN MAX(price) END}
- {metric_name: Forecast, expression: CASE WHEN COUNT(*) = 1 THEN MAX(forecast) END}
- {metric_name: 80% from, expression: CASE WHEN COUNT(*) = 1 THEN MAX(lo_80) END}
- {metric_name: 80% to, expression: CASE WHEN COUNT(*) = 1 THEN MAX(hi_80) END}
uuid: a0ea14bb-b34a-538b-b4e7-e41ac8fd801e
database_uuid: 84837689-15aa-5ef0-a410-78553001c660
version: 1.0.0
