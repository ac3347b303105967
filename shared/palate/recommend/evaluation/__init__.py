"""Replays a log through the code that the worker runs, to measure, tune or export it."""

# How many targets a figure needs, and has by default. Commands read these without loading numba.
MIN_TARGETS, TARGETS = 20, 3_000
