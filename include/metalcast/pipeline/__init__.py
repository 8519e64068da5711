"""The stages of a run, which connect the warehouse to the computation."""
