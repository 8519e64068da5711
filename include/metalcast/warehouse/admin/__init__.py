"""Warehouse administration: read-only roles and copying."""
