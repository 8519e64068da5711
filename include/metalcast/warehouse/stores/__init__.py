"""Reading and writing the tables, one module per subject."""
