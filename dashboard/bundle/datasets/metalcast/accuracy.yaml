table_name: accuracy
description: The next-session headline's scores by month. A metric is empty unless one series is chosen.
schema: public
sql: |
  SELECT s.name AS series, h.month, h.kind, h.n, h.mse_ratio, h.coverage_80
  FROM bi_score_history h JOIN bi_series s USING (series_id)
  WHERE h.model = 'headline' AND h.horizon = 1 AND h.n >= 5
columns:
- {column_name: series, type: TEXT}
- {column_name: month, type: DATE, is_dttm: true}
- {column_name: kind, type: TEXT}
- {column_name: n, type: INTEGER}
- {column_name: mse_ratio, type: DOUBLE PRECISION}
- {column_name: coverage_80, type: DOUBLE PRECISION}
metrics:
- {metric_name: Error ratio, expression: CASE WHEN COUNT(*) = 1 THEN MAX(mse_ratio) END}
- {metric_name: Coverage, expression: CASE WHEN COUNT(*) = 1 THEN MAX(coverage_80) END}
uuid: 681ae8a6-6276-548c-ab7f-b9c1796d67f2
database_uuid: 84837689-15aa-5ef0-a410-78553001c660
version: 1.0.0
