# Production: make .env && docker compose up -d --build --scale worker=2
name: metalcast

# These override .env, whose other variables reach Airflow's containers as they are.
x-environment: &environment
  METALCAST_HOME: /var/lib/metalcast
  METALCAST_WAREHOUSE_URL: postgresql://metalcast:${WAREHOUSE_PASSWORD:?run make .env}@postgres:5432/metalcast
  METALCAST_ALERT_URLS: ${METALCAST_ALERT_URLS:-}
  # Tasks call the API server with their token, which no proxy may see.
  no_proxy: &no_proxy api-server,127.0.0.1,localhost,${no_proxy:-},${NO_PROXY:-}
  NO_PROXY: *no_proxy
  # Secrets in .env that no task has any use for.
  POSTGRES_PASSWORD: ""
  AIRFLOW_ADMIN_PASSWORD: ""
  SUPERSET_ADMIN_PASSWORD: ""
  SUPERSET_WAREHOUSE_PASSWORD: ""
  SUPERSET_SECRET_KEY: ""
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  # Otherwise every helper process loads its own copy of Airflow.
  AIRFLOW__CORE__MP_START_METHOD: fork
  AIRFLOW__CORE__DAGS_FOLDER: /opt/metalcast/dags
  AIRFLOW__CORE__PLUGINS_FOLDER: /opt/metalcast/plugins
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?run make .env}
  AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: ${AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS:-admin:admin}
  AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /var/lib/metalcast/airflow/passwords.json
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${AIRFLOW_DB_PASSWORD:?run make .env}@postgres:5432/airflow
  AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg2://airflow:${AIRFLOW_DB_PASSWORD:?run make .env}@postgres:5432/airflow
  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run make .env}@redis:6379/0
  # A task needs one core and up to 1.5 GB.
  AIRFLOW__CELERY__WORKER_CONCURRENCY: ${AIRFLOW__CELERY__WORKER_CONCURRENCY:-2}
  # A backtest's tasks wait for a free worker for as long as the backtest may take: two days.
  AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT: "172800"
  # A worker often misses a task's exit, and then keeps its slot for this many seconds.
  AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL: "1"
  # With these, a task survives 150 s without the API server, whether it is running, starting or
  # reporting its result.
  AIRFLOW__WORKERS__MAX_FAILED_HEARTBEATS: "150"
  AIRFLOW__WORKERS__EXECUTION_API_RETRIES: "60"
  AIRFLOW__WORKERS__EXECUTION_API_RETRY_WAIT_MIN: "3"
  AIRFLOW__WORKERS__EXECUTION_API_RETRY_WAIT_MAX: "3"
  AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT: "180"
  # Also limits the failure callbacks, which share one process if several are pending.
  AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT: "180"
  AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME: "0.25"
  AIRFLOW__LOGGING__BASE_LOG_FOLDER: /var/lib/metalcast/airflow/logs
  AIRFLOW__LOGGING__DAG_PROCESSOR_CHILD_PROCESS_LOG_DIRECTORY: /var/lib/metalcast/airflow/logs/dag_processor
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW_API_SECRET:?run make .env}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?run make .env}

x-logging: &logging
  driver: json-file
  options: { max-size: 10m, max-file: "3" }

x-airflow: &airflow
  image: metalcast:local
  pull_policy: never
  env_file: [{ path: .env, required: false }]
  environment: *environment
  logging: *logging
  init: true
  restart: unless-stopped
  volumes:
    - home:/var/lib/metalcast
    - ./docker/metalcast.toml:/var/lib/metalcast/metalcast.toml:ro
    - ${PRICES_FOLDER:-./docker/prices}:/var/lib/metalcast/prices:ro
  depends_on: &prerequisites
    initialise: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-healthcheck: &healthcheck_timing
  interval: 30s
  timeout: 25s
  retries: 5
  start_period: 60s

services:
  postgres:
    image: postgres:15
    logging: *logging
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make .env}
      AIRFLOW_DB_PASSWORD: ${AIRFLOW_DB_PASSWORD:?run make .env}
      WAREHOUSE_PASSWORD: ${WAREHOUSE_PASSWORD:?run make .env}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./docker/create_databases.sql:/docker-entrypoint-initdb.d/create_databases.sql:ro
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 5s
      retries: 20

  redis:
    image: redis:7.2
    logging: *logging
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?run make .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make .env}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 20

  initialise:
    <<: *airflow
    build: .
    command: [sh, /opt/metalcast/docker/initialise.sh]
    restart: "no"
    environment:
      <<: *environment
      AIRFLOW_ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:?run make .env}
    depends_on:
      postgres: { condition: service_healthy }

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports: ["127.0.0.1:${AIRFLOW_PORT:-8080}:8080"]
    healthcheck:
      <<: *healthcheck_timing
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8080/api/v2/version")

  scheduler:
    <<: *airflow
    # Docker ignores depends_on when it restarts a container, so the command waits too.
    command: [python, -m, metalcast.orchestration.api_gate, airflow, scheduler, --skip-serve-logs]
    depends_on: &api_prerequisites
      <<: *prerequisites
      api-server: { condition: service_healthy }
    healthcheck:
      <<: *healthcheck_timing
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *healthcheck_timing
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *healthcheck_timing
      test: [CMD, airflow, jobs, check, --job-type, TriggererJob, --local]

  cleaner:
    <<: *airflow
    command: [sh, /opt/metalcast/docker/clean_database.sh]

  worker:
    <<: *airflow
    command: [python, -m, metalcast.orchestration.api_gate, airflow, celery, worker, --skip-serve-logs]
    stop_grace_period: 5m
    depends_on: *api_prerequisites
    healthcheck:
      <<: *healthcheck_timing
      test:
        - CMD-SHELL
        - >-
          celery --app airflow.providers.celery.executors.celery_executor.app
          inspect ping --destination "celery@$$(hostname)"

  # The dashboard: docker compose --profile dashboard up -d --build
  # Its own scripts ask for its secrets, so that Compose needs none of them without the profile.
  superset-role:
    <<: *airflow
    profiles: [dashboard]
    command: [python, /opt/metalcast/dashboard/create_role.py]
    restart: "no"
    environment:
      <<: *environment
      SUPERSET_WAREHOUSE_PASSWORD: ${SUPERSET_WAREHOUSE_PASSWORD:-}
    volumes:
      - ./docker/metalcast.toml:/var/lib/metalcast/metalcast.toml:ro
      - ./dashboard/create_role.py:/opt/metalcast/dashboard/create_role.py:ro

  superset:
    profiles: [dashboard]
    build: dashboard
    command: [sh, /opt/metalcast/dashboard/start.sh, "0.0.0.0:8088"]
    logging: *logging
    init: true
    restart: unless-stopped
    environment:
      SUPERSET_ADMIN_PASSWORD: ${SUPERSET_ADMIN_PASSWORD:-}
      SUPERSET_SECRET_KEY: ${SUPERSET_SECRET_KEY:-}
      SUPERSET_WAREHOUSE_URL: postgresql+psycopg2://superset:${SUPERSET_WAREHOUSE_PASSWORD:-}@postgres:5432/metalcast
    ports: ["127.0.0.1:${SUPERSET_HOST_PORT:-8088}:8088"]
    volumes: ["superset:/var/lib/superset"]
    depends_on:
      superset-role: { condition: service_completed_successfully }
    healthcheck:
      <<: *healthcheck_timing
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8088/health")

volumes:
  home:
  postgres:
  redis:
  superset:
