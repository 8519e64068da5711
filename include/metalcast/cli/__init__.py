"""The command-line interface: each command parses its arguments, calls the package and prints."""
