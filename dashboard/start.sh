#!/bin/sh
# Sets Superset up, imports the dashboard if it is not there, and serves it at the given address.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
for name in SUPERSET_ADMIN_PASSWORD SUPERSET_SECRET_KEY SUPERSET_WAREHOUSE_URL; do
    [ -n "$(printenv $name)" ] || { echo "$name is not set. See docs/dashboard.md." >&2; exit 1; }
done
umask 077
export SUPERSET_CONFIG_PATH="$here/superset_config.py"
superset db upgrade
python "$here/prepare.py"
exec gunicorn --bind "${1:-127.0.0.1:8088}" --threads 8 --timeout 120 'superset.app:create_app()'
