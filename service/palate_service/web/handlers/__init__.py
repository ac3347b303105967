"""What each route of `routes.py` does, a file for each subject."""
