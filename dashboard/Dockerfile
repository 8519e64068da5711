FROM python:3.12-slim

WORKDIR /opt/metalcast/dashboard
COPY requirements.txt .
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode --requirement requirements.txt \
    && useradd --create-home --uid 50001 superset \
    && install -d -o superset /var/lib/superset
COPY . .

USER superset
ENV SUPERSET_HOME=/var/lib/superset
