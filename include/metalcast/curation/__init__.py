"""Operator changes to stored prices: imports, decisions and rollback."""
