"""Reproductions of the two studies that metalcast implements, each by its published protocol."""
