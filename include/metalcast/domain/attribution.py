"""The baselines that a forecast is compared with, and the causes attributed to a change."""

PREVIOUS_RUN, WEEK, MONTH = COMPARISONS = ("previous_run", "week", "month")
CAUSES = ("fixing", "late_move", "models", "exchange_rate", "settings")
