"""Types and constants that all layers share. No I/O."""
