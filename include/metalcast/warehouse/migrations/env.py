"""The Alembic environment: run the migrations in the transaction that `migration.py` began."""

from alembic import context

from metalcast.warehouse.migration import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
