table_name: runs
description: Live runs.
schema: public
sql: |
  SELECT started_at, outcome, series_published, series_failed FROM bi_runs WHERE kind = 'live'
columns:
- {column_name: started_at, type: TIMESTAMP, is_dttm: true, verbose_name: Started (UTC)}
- {column_name: outcome, type: TEXT, verbose_name: Outcome}
- {column_name: series_published, type: INTEGER, verbose_name: Series published}
- {column_name: series_failed, type: INTEGER, verbose_name: Series failed}
metrics: []
uuid: d0b21f1b-9856-50bd-b377-d4ec2bcc2a52
database_uuid: 84837689-15aa-5ef0-a410-78553001c660
version: 1.0.0
