-- Run by psql once, when PostgreSQL's volume is new.
\getenv airflow_password AIRFLOW_DB_PASSWORD
\getenv warehouse_password WAREHOUSE_PASSWORD

CREATE ROLE airflow LOGIN PASSWORD :'airflow_password';
CREATE DATABASE airflow OWNER airflow;
REVOKE CONNECT ON DATABASE airflow FROM PUBLIC;

-- CREATEROLE lets `metalcast warehouse grant` add a role for BI.
CREATE ROLE metalcast LOGIN CREATEROLE PASSWORD :'warehouse_password';
CREATE DATABASE metalcast OWNER metalcast;
