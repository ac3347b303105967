"""Running a worker: its Faust app, its start and stop, and its periodic jobs."""
