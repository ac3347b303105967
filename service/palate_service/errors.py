"""The error that a person can fix."""


class UserError(Exception):
    """Shown as one line with no traceback, so the message says what is wrong and what to do."""
