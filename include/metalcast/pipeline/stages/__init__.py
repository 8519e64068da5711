"""One module per task of the DAG. `pipeline.runner` defines their order."""
