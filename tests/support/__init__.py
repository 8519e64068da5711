"""Fixtures' building blocks: homes, loopback servers and simulated prices."""
