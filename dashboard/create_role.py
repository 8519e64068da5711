"""Create Superset's read-only PostgreSQL role. Run it in metalcast's environment."""

import os
import sys

from psycopg2.extensions import encrypt_password

from metalcast.settings import load_settings
from metalcast.warehouse.admin.grants import grant_reader
from metalcast.warehouse.migration import open_warehouse

ROLE = "superset"

if not (password := os.environ.get("SUPERSET_WAREHOUSE_PASSWORD")):
    sys.exit("SUPERSET_WAREHOUSE_PASSWORD is not set. See docs/dashboard.md.")
warehouse = open_warehouse(load_settings())
grant_reader(warehouse, ROLE)
with warehouse.begin_write() as connection:
    # Hashed here, so that the server's log cannot contain the password.
    hashed = encrypt_password(password, ROLE, connection.connection.dbapi_connection)
    connection.exec_driver_sql(f"ALTER ROLE {ROLE} LOGIN PASSWORD %s", (hashed,))
