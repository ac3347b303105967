"""Conditions by Python's own `eval`, one comparison at a time, and random ones to try it on."""

from types import SimpleNamespace

VALUES = [0, 1, 2.5, -3, True, False, "", "de", "den", "fr", [], ["de"], ["de", "fr"]]


class Values(SimpleNamespace):
    def __getattr__(self, name):
        raise NameError(name)


def _holds(text, names):
    try:
        return bool(eval(text, {"__builtins__": {}}, names))
    except (NameError, TypeError, ZeroDivisionError):
        return False


def random_condition(rng, names, depth=2):
    """Its text, and a function of a record, the params and the item that says whether it holds."""
    if depth and rng.random() < 0.5:
        (left, a), (right, b) = (random_condition(rng, names, depth - 1) for _ in range(2))
        return rng.choice(
            [
                (f"({left}) and ({right})", lambda *scope: a(*scope) and b(*scope)),
                (f"({left}) or ({right})", lambda *scope: a(*scope) or b(*scope)),
                (f"not ({left})", lambda *scope: not a(*scope)),
            ]
        )

    def operand():
        name = rng.choice(names)
        sums = [f"number {sign} {rng.choice(['0', '2', 'number'])}" for sign in "+-*/"]
        plain = [name, name, name, repr(rng.choice(VALUES)), repr(rng.choice(VALUES))]
        return rng.choice([*plain, "[1, 'de', -3]", "params.p", f"item.{name}", rng.choice(sums)])

    text = operand()
    for _ in range(rng.choice([0, 1, 1, 1, 1, 1, 2])):
        text += f" {rng.choice(['==', '!=', '<', '<=', '>', '>=', 'in', 'not in'])} {operand()}"
    return text, lambda record, params, item: _holds(
        text, record | {"params": Values(**params), "item": Values(**item)}
    )
