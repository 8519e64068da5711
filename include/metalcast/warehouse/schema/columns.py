"""Shorthands for defining tables."""

from typing import Any

from sqlalchemy import (
    Column,
    MetaData,
    Text,
)

metadata = MetaData()


def make_key_column(name: str, column_type: Any = Text) -> Column[Any]:
    return Column(name, column_type, primary_key=True, autoincrement=False)


def make_required_columns(column_type: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, column_type, nullable=False) for name in names]


def make_nullable_columns(column_type: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, column_type) for name in names]
