"""Ensemble empirical mode decomposition (EEMD) on NumPy arrays."""
