"""The two kinds of failure that Palate expects."""


class UserError(Exception):
    """Shown as one line with no traceback, so the message says what is wrong and what to do."""


class Outage(UserError):
    """A server failed. A worker waits and tries again; a command gives up."""
