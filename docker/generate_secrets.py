"""Print the `.env` file that docker-compose.yaml needs, with fresh secrets."""

import secrets
from base64 import urlsafe_b64encode

for name in ("POSTGRES", "AIRFLOW_DB", "WAREHOUSE", "REDIS", "AIRFLOW_ADMIN"):
    print(f"{name}_PASSWORD={secrets.token_hex(24)}")
print(f"AIRFLOW_API_SECRET={secrets.token_hex(32)}")
print(f"AIRFLOW_JWT_SECRET={secrets.token_hex(64)}")
print(f"AIRFLOW_FERNET_KEY={urlsafe_b64encode(secrets.token_bytes(32)).decode()}")
for name in ("ADMIN_PASSWORD", "WAREHOUSE_PASSWORD", "SECRET_KEY"):
    print(f"SUPERSET_{name}={secrets.token_hex(24)}")
