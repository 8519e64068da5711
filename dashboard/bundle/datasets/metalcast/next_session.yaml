table_name: next_session
description: Each series' newest headline for the next session, and its state.
schema: public
sql: |
  SELECT s.name AS series, st.state, s.currency || '/' || s.unit AS unit,
         l.origin_date, l.origin_price, l.target_date, l.forecast,
         l.forecast / l.origin_price - 1 AS change, l.lo_80, l.hi_80, l.edition,
         array_position(ARRAY['failed', 'stale', 'degraded', 'waiting', 'ok'], st.state) AS state_rank
  FROM bi_status st
  JOIN bi_series s USING (series_id)
  LEFT JOIN bi_latest l ON l.series_id = st.series_id AND l.horizon = 1
columns:
- {column_name: series, type: TEXT, verbose_name: Series}
- {column_name: state, type: TEXT, verbose_name: State}
- {column_name: unit, type: TEXT, verbose_name: Unit}
- {column_name: origin_date, type: DATE, is_dttm: true, verbose_name: Last fixed}
- {column_name: origin_price, type: DOUBLE PRECISION, verbose_name: Last price}
- {column_name: target_date, type: DATE, is_dttm: true, verbose_name: Forecast for}
- {column_name: forecast, type: DOUBLE PRECISION, verbose_name: Forecast}
- {column_name: change, type: DOUBLE PRECISION, verbose_name: Change}
- {column_name: lo_80, type: DOUBLE PRECISION, verbose_name: 80% from}
- {column_name: hi_80, type: DOUBLE PRECISION, verbose_name: 80% to}
- {column_name: edition, type: TEXT, verbose_name: Edition}
- {column_name: state_rank, type: INTEGER}
metrics: []
uuid: b57368d0-4c4d-55ba-93a9-c68cc24017f9
database_uuid: 84837689-15aa-5ef0-a410-78553001c660
version: 1.0.0
