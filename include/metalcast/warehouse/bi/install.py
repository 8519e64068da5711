"""Installation of the views, with their comments and their readers' privileges."""

from sqlalchemy import Connection, literal, text

from metalcast.warehouse.bi.columns import COLUMN_DESCRIPTIONS
from metalcast.warehouse.bi.views import VIEWS


def install_views(connection: Connection) -> None:
    """Create every view. On PostgreSQL, CREATE OR REPLACE keeps grants and dependent views."""

    def compile_sql(element: object) -> str:
        options = {"literal_binds": True}
        return str(element.compile(connection, compile_kwargs=options))  # type: ignore[attr-defined]

    execute = connection.exec_driver_sql
    for name, view in VIEWS.items():
        if connection.dialect.name == "sqlite":
            execute(f"DROP VIEW IF EXISTS {name}")
            execute(f"CREATE VIEW {name} AS {compile_sql(view.query)}")
            continue
        execute(f"CREATE OR REPLACE VIEW {name} AS {compile_sql(view.query)}", ())
        execute(f"COMMENT ON VIEW {name} IS {compile_sql(literal(view.description))}", ())
        for column in view.query.selected_columns.keys():  # noqa: SIM118
            comment = compile_sql(literal(COLUMN_DESCRIPTIONS[column]))
            execute(f'COMMENT ON COLUMN {name}."{column}" IS {comment}', ())
    if connection.dialect.name == "postgresql":
        for role in _list_reader_roles(connection):
            grant_view_access(connection, role)


def _list_reader_roles(connection: Connection) -> list[str]:
    """Return the roles that may read `bi_series`, so that they can be granted any new view."""
    query = text(
        "SELECT pg_get_userbyid(acl.grantee) FROM pg_class, aclexplode(relacl) AS acl "
        "WHERE oid = to_regclass('bi_series') AND acl.privilege_type = 'SELECT' "
        "AND acl.grantee NOT IN (0, relowner)"
    )
    return list(connection.scalars(query))


def grant_view_access(connection: Connection, role: str) -> None:
    name = quote_identifier(connection, role)
    schema = quote_identifier(
        connection, connection.execute(text("SELECT current_schema()")).scalar_one()
    )
    connection.exec_driver_sql(f"GRANT USAGE ON SCHEMA {schema} TO {name}", ())
    connection.exec_driver_sql(f"GRANT SELECT ON {', '.join(VIEWS)} TO {name}", ())


def quote_identifier(connection: Connection, name: str) -> str:
    return connection.dialect.identifier_preparer.quote_identifier(name)
