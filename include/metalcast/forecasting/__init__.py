"""Walk-forward prediction, blending, path simulation and averages, without I/O."""
