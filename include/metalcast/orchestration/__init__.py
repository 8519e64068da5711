"""Airflow's processes, the DAG's task functions and parameters, and the demo."""
