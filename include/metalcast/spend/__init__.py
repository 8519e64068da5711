"""Spend forecasts: cost, risk, attribution and their storage."""
