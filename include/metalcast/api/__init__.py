"""The Python API: forecasts from pandas objects, without a warehouse."""
