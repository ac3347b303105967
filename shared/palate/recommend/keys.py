"""Fixed-width stand-ins for ids, so that a profile's size does not depend on their length."""

from xxhash import xxh3_64_intdigest


def key_of(identifier: str) -> int:
    """A signed 64-bit hash. Stored profiles hold these, so it must never change.

    >>> key_of("dracula")
    -1933660324289233870
    """
    return xxh3_64_intdigest(identifier.encode()) - 2**63
