"""The public `bi_` views."""
