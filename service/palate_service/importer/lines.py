"""Sets of line numbers, small enough to keep for good even if every row of a file is bad."""

import zlib


class Lines:
    """A bit for each line."""

    def __init__(self, packed: bytes) -> None:
        self._bits = bytearray(packed and zlib.decompress(packed))

    def __bool__(self) -> bool:
        return bool(self._bits)

    def __contains__(self, line: int) -> bool:
        byte, bit = divmod(line, 8)
        return byte < len(self._bits) and bool(self._bits[byte] >> bit & 1)

    def add(self, line: int) -> None:
        byte, bit = divmod(line, 8)
        self._bits += bytes(max(0, byte + 1 - len(self._bits)))
        self._bits[byte] |= 1 << bit

    def packed(self) -> bytes:
        """Empty if there are no lines."""
        return zlib.compress(self._bits, 1) if self else b""
