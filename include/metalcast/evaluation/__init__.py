"""Forecast accuracy: metrics, drift detection, scoring and model comparison."""
