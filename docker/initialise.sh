#!/bin/sh
# Before Airflow starts: set the admin's password, and migrate the warehouse and Airflow's database.
set -eu
umask 077
mkdir -p "$(dirname "$AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE")"
python - "$AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE" <<'END'
import json, os, pathlib, sys

file = pathlib.Path(sys.argv[1])
file.touch()
others = json.loads(file.read_text() or "{}")
file.write_text(json.dumps(others | {"admin": os.environ["AIRFLOW_ADMIN_PASSWORD"]}))
END
# The page cannot read an older format. A failure must not stop Airflow, whose first run alerts.
metalcast warehouse migrate || echo "The warehouse was not migrated. The next run retries." >&2
exec airflow db migrate
