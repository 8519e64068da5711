table_name: series_health
description: Each series' state, and why.
schema: public
sql: |
  SELECT s.name AS series, st.state, st.sessions_behind, st.last_success_at, st.detail,
         array_position(ARRAY['failed', 'stale', 'degraded', 'waiting', 'ok'], st.state) AS state_rank
  FROM bi_status st JOIN bi_series s USING (series_id)
columns:
- {column_name: series, type: TEXT, verbose_name: Series}
- {column_name: state, type: TEXT, verbose_name: State}
- {column_name: sessions_behind, type: INTEGER, verbose_name: Sessions behind}
- {column_name: last_success_at, type: TIMESTAMP, is_dttm: true, verbose_name: Published (UTC)}
- {column_name: detail, type: TEXT, verbose_name: Why}
- {column_name: state_rank, type: INTEGER}
metrics: []
uuid: fedc4c5c-91ac-5ba8-96c3-b1913e0a6f3a
database_uuid: 84837689-15aa-5ef0-a410-78553001c660
version: 1.0.0
