"""Undoes two ways of hiding a word: digits for letters (`fr33`), and spelling it out (`f r e e`).

Both change a token's hash and its `skeleton`, the characters that it is read as, and leave the
text itself for evidence.
"""

import numpy as np

from palate.kernels.compiling import kernel_helper
from palate.text.hashing import extend_hash, hash_of
from palate.text.tokens import DIGIT, LETTER, PUNCTUATION, SYMBOL, Codes, Tokens

ZERO, NINE = b"09"
LETTER_FOR_DIGIT = np.array(list(b"oi2eas6tbg"), np.uint32)
# Shorter words with digits, and longer numbers in a word, are mostly model names and quantities.
MIN_WORD, MAX_DIGITS_FOR_A_LETTER = 3, 2

# Honest texts have short runs too, as in "r u ok". They are joined only beside one this long.
MIN_RUN = 4
# A longer run has lost the gaps between its words. It is cut up, so that all of it gives subwords.
MAX_RUN = 24


@kernel_helper
def may_have_digits(codes: Codes) -> bool:
    """Most short texts are ASCII with no digit, which is much quicker to see here than by token."""
    digits = 0
    for position in range(len(codes)):
        code = codes[position]
        digits += (code >= ZERO) & (code <= NINE) | (code > 127)
    return digits > 0


@kernel_helper
def read_digits_as_letters(tokens: Tokens, skeleton: Codes) -> None:
    for token in tokens:
        start, end = token["start"], token["end"]
        digits, is_number = 0, False
        for position in range(start, end):
            code = skeleton[position]
            if ZERO <= code <= NINE:
                digits += 1
                is_number |= LETTER_FOR_DIGIT[code - ZERO] == code
        letters = np.int64(end - start) - digits
        is_word = end - start >= MIN_WORD and digits <= MAX_DIGITS_FOR_A_LETTER * letters
        if digits and is_word and not is_number:
            for position in range(start, end):
                if ZERO <= skeleton[position] <= NINE:
                    skeleton[position] = LETTER_FOR_DIGIT[skeleton[position] - ZERO]
            token["hash"] = hash_of(skeleton, start, end)


@kernel_helper
def join_spelled_out(tokens: Tokens, skeleton: Codes) -> int:
    """Replace each run of single letters by one token, in place. Returns how many tokens remain."""
    if not _is_spelled_out(tokens, skeleton):
        return len(tokens)

    index = count = 0
    while index < len(tokens):
        letters, step = _run(tokens, skeleton, index) if _is_single(tokens, index) else (1, 1)
        last = index + (letters - 1) * step
        tokens[count] = tokens[index]
        if letters > 1:
            hashed = 0
            for letter in range(index, last + 1, step):
                hashed = extend_hash(hashed, skeleton[tokens[letter]["start"]])
            tokens[count]["hash"], tokens[count]["end"] = hashed, tokens[last]["end"]
        index, count = last + 1, count + 1
    return count


@kernel_helper
def _is_spelled_out(tokens: Tokens, codes: Codes) -> bool:
    # A run needs this many short tokens in a row, which a loop with no branch rules out quickly.
    short = most = 0
    for token in tokens:
        short = (short + 1) * (token["end"] == token["start"] + 1)
        most = max(most, short)
    for index in range(len(tokens) if most >= MIN_RUN else 0):
        if _is_single(tokens, index) and _run(tokens, codes, index)[0] >= MIN_RUN:
            return True
    return False


@kernel_helper
def _run(tokens: Tokens, codes: Codes, first: int) -> tuple[int, int]:
    """How many single letters follow each other from this one, with the same gap between them,
    and the step from one's token to the next: 1 if the gap is a space, and 2 if it is a mark."""
    if first + 1 == len(tokens):
        return 1, 1
    step = 2 if tokens[first + 1]["category"] in (PUNCTUATION, SYMBOL) else 1
    letters, last, gap = 1, first, codes[tokens[first]["end"]]
    while (
        letters < MAX_RUN
        and _is_single(tokens, last + step)
        and tokens[last + step]["start"] == tokens[last]["end"] + 1
        and codes[tokens[last]["end"]] == gap
    ):
        letters, last = letters + 1, last + step
    return letters, step


@kernel_helper
def _is_single(tokens: Tokens, index: int) -> bool:
    return bool(
        index < len(tokens)
        and tokens[index]["end"] == tokens[index]["start"] + 1
        and LETTER <= tokens[index]["category"] <= DIGIT
    )
