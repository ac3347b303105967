"""An HTTP error with its status."""


class Refusal(Exception):
    """Becomes `{"error": message}`, so the message says what is wrong and what to do."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
