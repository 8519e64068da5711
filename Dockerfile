FROM python:3.14-slim

WORKDIR /opt/metalcast
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY include include
COPY dags dags
COPY plugins plugins
COPY docker/initialise.sh docker/clean_database.sh docker/
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode --constraint requirements.txt ".[celery]" \
    && useradd --create-home --uid 50000 metalcast \
    && install -d -o metalcast /var/lib/metalcast /var/lib/metalcast/airflow \
        /var/lib/metalcast/airflow/logs /var/lib/metalcast/prices

USER metalcast
ENV METALCAST_HOME=/var/lib/metalcast AIRFLOW_HOME=/home/metalcast/airflow
