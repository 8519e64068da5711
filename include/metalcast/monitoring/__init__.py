"""Fault checks, run history and alerts."""
