"""The terms that some item holds, each with a small number and its document frequency."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Integers, Ragged, Rows, allocate, grown
from palate.kernels.compiling import kernel
from palate.kernels.table import Table, look_up_all, new_table, put_all, remove_all, with_room
from palate.text.terms import FoundTerms


class Vocabulary:
    """A term is forgotten with the last item that holds it, and its number is reused."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.frequencies: Integers = np.zeros(0, np.int64)
        self.has_letter: Flags = np.zeros(0, np.bool_)  # unlike a year or any other number
        self.words = 0  # in all the texts, with repeats
        self._keys: Integers = np.zeros(0, np.int64)
        self._counts: Integers = np.zeros(0, np.int64)
        self._table: Table = new_table()
        self._free: list[int] = []

    def add(self, terms: FoundTerms) -> tuple[NDArray[np.uint32], NDArray[np.int32]]:
        """Count these texts. Returns their terms, with repeats side by side, and the new terms."""
        numbers = look_up_all(self._table, terms.keys)
        unknown = np.flatnonzero(numbers < 0)
        keys, firsts, which = np.unique(terms.keys[unknown], return_index=True, return_inverse=True)
        new = self._add_terms(keys, terms.spelled(unknown[firsts]))
        numbers[unknown] = new[which]
        grouped = np.empty(len(numbers), np.uint32)
        _add_texts(numbers, terms.lengths, self.frequencies, self._counts, grouped)
        self.words += len(grouped)
        return grouped, new

    def remove(self, terms: Ragged[np.uint32], rows: Rows) -> None:
        """Stop counting the texts of these rows."""
        unused = _remove_texts(terms.spans, terms.values, rows, self.frequencies)
        remove_all(self._table, self._keys[unused])
        self._free += unused
        self.words -= int(np.diff(terms.spans[rows]).sum())

    def _add_terms(self, keys: Integers, names: list[str]) -> NDArray[np.int32]:
        free = allocate(self.names, self._free, len(names))
        for number, name in zip(free, names, strict=True):
            self.names[number] = name
        numbers, size = np.array(free, np.int32), len(self.names)
        self.frequencies = grown(self.frequencies, size)
        self._keys, self._counts = grown(self._keys, size), grown(self._counts, size)
        self._keys[numbers] = keys
        self.has_letter = grown(self.has_letter, size)
        self.has_letter[numbers] = [any(map(str.isalpha, name)) for name in names]
        self._table = with_room(self._table, size)
        put_all(self._table, keys, numbers)
        return numbers


@kernel
def _add_texts(
    terms: NDArray[np.int32],
    lengths: Integers,
    frequencies: Integers,
    counts: Integers,
    grouped: NDArray[np.uint32],
) -> None:
    """Raise the frequencies for texts of these `lengths`, and copy their `terms` into `grouped`.

    A repeat moves up beside the term's first use. Otherwise the text's order is kept, so that no
    sum depends on how terms are numbered. `counts` is scratch space, all zeros before and after.
    """
    used = 0
    for length in lengths:
        text = terms[used : used + length]
        for term in text:
            counts[term] += 1
        for term in text:
            frequencies[term] += counts[term] > 0
            while counts[term]:
                grouped[used] = term
                counts[term] -= 1
                used += 1


@kernel
def _remove_texts(
    spans: Integers, terms: NDArray[np.uint32], rows: Rows, frequencies: Integers
) -> list[int]:
    """Lower the frequencies for the texts of these rows. Returns the terms that reach zero."""
    unused = []
    for row in rows:
        for position in range(spans[row, 0], spans[row, 1]):
            term = terms[position]
            if position == spans[row, 0] or term != terms[position - 1]:
                frequencies[term] -= 1
                if frequencies[term] == 0:
                    unused.append(term)
    return unused
