"""Replays a log through the code that the worker runs, to measure, tune or export it."""
