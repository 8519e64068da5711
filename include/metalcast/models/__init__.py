"""The model protocol and the built-in models, on NumPy arrays."""
