"""The `where` language: conditions in a subset of Python's syntax, parsed and never executed."""
