table_name: forecast_series
description: The series that have a forecast.
schema: public
sql: |
  SELECT s.name AS series FROM bi_latest l JOIN bi_series s USING (series_id) WHERE l.horizon = 1
columns:
- {column_name: series, type: TEXT, verbose_name: Series}
metrics: []
uuid: dd080f66-bb75-51a7-89d9-2fa45f89b2fd
database_uuid: 84837689-15aa-5ef0-a410-78553001c660
version: 1.0.0
