"""One choice that holds for a whole file, such as its decimal mark."""

from palate.records import InvalidRecord
from palate_service.errors import UserError


class Convention:
    """Settled by a flag, or by values that can be read in only one way. It never guesses."""

    def __init__(self, flag: str, choices: tuple[str, ...], given: str | None) -> None:
        self._flag = flag
        self._given = given
        self._possible = [given] if given else list(choices)

    def pick(self, text: str, readings: dict[str, float]) -> float:
        """The value of `text`, given what it means under each choice that can read it."""
        fitting = [choice for choice in self._possible if choice in readings]
        if not fitting and self._given:
            raise InvalidRecord(f"is {text!r:.60}, which does not fit {self._flag} {self._given}")
        if not fitting:
            raise UserError(
                f"{text!r:.60} is not written like the values in other rows: "
                f"correct it, or pass {self._flags([*self._possible, *readings])}"
            )
        self._possible = fitting
        if len(fitting) > 1 and len({readings[choice] for choice in fitting}) > 1:
            raise UserError(f"{text!r:.60} is ambiguous: pass {self._flags(fitting)}")
        return readings[fitting[0]]

    def _flags(self, choices: list[str]) -> str:
        return " or ".join(f"{self._flag} {choice}" for choice in choices)
