"""Around the pipeline: what a list is asked to be, what it may hold, and its pages."""
