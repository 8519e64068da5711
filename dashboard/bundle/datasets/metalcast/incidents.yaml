table_name: incidents
description: What alerts have told of.
schema: public
sql: |
  SELECT i.began_at, COALESCE(to_char(i.ended_at, 'YYYY-MM-DD HH24:MI'), 'still open') AS ended,
         i.ended_at, COALESCE(s.name, 'The pipeline') AS series, i.topic, i.message,
         CASE WHEN i.ended_at IS NOT NULL THEN 4
              WHEN i.topic = 'price held' THEN 3
              WHEN i.topic IN ('run failed', 'failed or stale') THEN 1
              ELSE 2 END AS priority
  FROM bi_incidents i LEFT JOIN bi_series s USING (series_id)
  WHERE i.is_alert
columns:
- {column_name: began_at, type: TIMESTAMP, is_dttm: true, verbose_name: Began (UTC)}
- {column_name: ended, type: TEXT, verbose_name: Ended}
- {column_name: ended_at, type: TIMESTAMP, is_dttm: true}
- {column_name: series, type: TEXT, verbose_name: Series}
- {column_name: topic, type: TEXT, verbose_name: Topic}
- {column_name: message, type: TEXT, verbose_name: Message}
- {column_name: priority, type: INTEGER}
metrics: []
uuid: 4fa3c9c6-3e5a-5074-bf70-f986b361fcb2
database_uuid: 84837689-15aa-5ef0-a410-78553001c660
version: 1.0.0
