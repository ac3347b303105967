"""Unicode normalisation in linear time."""

import re
import unicodedata
from typing import Literal

# A piece runs on, for a while, to ASCII or an ideograph: neither joins what comes before it.
_PIECE = re.compile(".{1,200}[^\0-\x7f\u3000-\u3002\u4e00-\u9fff]{0,200}", re.DOTALL)


def normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    """`unicodedata.normalize` piece by piece, as it is quadratic in a run of combining marks."""
    return "".join([unicodedata.normalize(form, piece) for piece in _PIECE.findall(text)])
