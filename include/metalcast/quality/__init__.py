"""Data quality: which prices a model may read and from when, and which forecasts are published."""
