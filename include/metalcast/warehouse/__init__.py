"""All SQL: tables, migrations, views and queries."""
