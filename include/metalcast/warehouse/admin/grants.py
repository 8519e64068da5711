"""A PostgreSQL role that can read the views and nothing else."""

from sqlalchemy import Connection, text

from metalcast.errors import MetalcastError
from metalcast.warehouse.bi.install import grant_view_access, quote_identifier
from metalcast.warehouse.bi.views import VIEWS
from metalcast.warehouse.connection import Warehouse
from metalcast.warehouse.schema import tables

_MAX_ROLE_NAME_BYTES = 63


def grant_reader(warehouse: Warehouse, role: str) -> bool:
    """Restrict `role` to reading the views. Return True if it was created, without LOGIN."""
    if not warehouse.is_postgresql:
        raise MetalcastError(
            "SQLite has no roles. Give BI read-only access to the file, or move to PostgreSQL with "
            "`metalcast warehouse copy URL`."
        )
    if not 0 < len(role.encode()) <= _MAX_ROLE_NAME_BYTES or role.lower() == "public":
        raise MetalcastError(
            f"A role's name has 1 to {_MAX_ROLE_NAME_BYTES} bytes, and is not 'public'."
        )
    with warehouse.begin_write() as connection:
        quoted_role = quote_identifier(connection, role)
        exists_query = text("SELECT 1 FROM pg_roles WHERE rolname = :role")
        is_new = not connection.scalar(exists_query, {"role": role})
        if is_new:
            if not connection.scalar(
                text("SELECT rolcreaterole OR rolsuper FROM pg_roles WHERE rolname = current_user")
            ):
                raise MetalcastError(
                    f"There is no role {role!r}, and this login may not create one. Have an "
                    "administrator create it, then run this again."
                )
            connection.exec_driver_sql(f"CREATE ROLE {quoted_role}", ())
        for relation in (*tables.metadata.tables, *VIEWS):
            connection.exec_driver_sql(f"REVOKE ALL ON {relation} FROM {quoted_role}", ())
        grant_view_access(connection, role)
        _check_no_table_access(connection, role)
    return is_new


def _check_no_table_access(connection: Connection, role: str) -> None:
    access_query = text(
        "SELECT has_table_privilege(:role, :table, 'SELECT, INSERT, UPDATE, DELETE') "
        "OR pg_has_role(:role, relowner, 'MEMBER') FROM pg_class WHERE oid = to_regclass(:table)"
    )
    for table in tables.metadata.tables:
        if connection.scalar(access_query, {"role": role, "table": table}):
            raise MetalcastError(
                f"{role!r} can access the table {table} as its owner, a superuser or through "
                "another role, so it cannot be made read-only. Nothing changed; name a new role."
            )
