table_name: total_spend
description: Total spend by quarter and year, from this year on.
schema: public
sql: |
  SELECT period, period_type, currency, forecast, hi_80, at_risk_95, budget, p_above_budget, state
  FROM bi_spend
  WHERE exposure_id = 'total' AND period_type <> 'month'
    AND month >= date_trunc('year', current_date)
columns:
- {column_name: period, type: TEXT, verbose_name: Period}
- {column_name: period_type, type: TEXT}
- {column_name: currency, type: TEXT, verbose_name: Currency}
- {column_name: forecast, type: DOUBLE PRECISION, verbose_name: Spend}
- {column_name: hi_80, type: DOUBLE PRECISION}
- {column_name: at_risk_95, type: DOUBLE PRECISION, verbose_name: At risk (95%)}
- {column_name: budget, type: DOUBLE PRECISION, verbose_name: Budget}
- {column_name: p_above_budget, type: DOUBLE PRECISION, verbose_name: Odds above}
- {column_name: state, type: TEXT, verbose_name: State}
metrics:
- {metric_name: Spend, expression: CASE WHEN COUNT(*) = 1 THEN MAX(forecast) END}
- {metric_name: Budget, expression: CASE WHEN COUNT(*) = 1 THEN MAX(budget) END}
uuid: 59fc5a92-2538-5157-b60e-3a0186b9219f
database_uuid: 84837689-15aa-5ef0-a410-78553001c660
version: 1.0.0
