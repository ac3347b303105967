"""The terms that did most to put a document's label ahead of the runner-up."""

import numpy as np
from numpy.typing import NDArray

from palate.classify.features.terms import SEPARATOR, Terms
from palate.classify.model.estimator import MAX_EVIDENCE, MAX_PHRASE
from palate.classify.model.scoring import DocumentScores
from palate.kernels.compiling import kernel
from palate.text.tokens import SPACE, Codes

NONE = np.int64(-1)
TAB, NEWLINE, BLANK, COLON = b"\t\n :"


def evidence(
    terms: Terms, scored: DocumentScores, top_labels: NDArray[np.int64]
) -> list[list[str]]:
    """Up to MAX_EVIDENCE phrases for each document, the strongest first."""
    # Splitting one string is much quicker than slicing and tidying each phrase in Python.
    lines = str(_spell_strongest(terms, scored, top_labels).data, "utf-32-le")
    return [line.split("\t") if line else [] for line in lines.split("\n")]


@kernel
def _strongest(
    terms: Terms, scored: DocumentScores, top_labels: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Each document's strongest terms that share no word or field, as indices into `spans`.
    The shape is (documents, MAX_EVIDENCE), padded with NONE."""
    spans, bounds, scores, rows = terms.spans, terms.bounds, scored.scores, scored.rows
    chosen, leads = np.full((len(bounds), MAX_EVIDENCE), NONE), np.empty(len(spans), np.float32)
    for document in range(len(bounds)):
        best, second = top_labels[document, 0], top_labels[document, 1]
        for section in range(bounds.shape[1] - 1):
            for term in range(bounds[document, section], bounds[document, section + 1]):
                lead = scores[rows[term], best] - scores[rows[term], second]
                is_shown = spans[term]["start"] < spans[term]["end"]
                leads[term] = lead * scored.damping[document, section] * is_shown

        first, stop = bounds[document, 0], bounds[document, -1]
        for place in range(MAX_EVIDENCE):
            strongest, most = NONE, np.float32(0)
            for term in range(first, stop):
                if leads[term] > most:
                    strongest, most = np.int64(term), leads[term]
            if strongest == NONE:
                break
            chosen[document, place], taken = strongest, spans[strongest]
            start, end, field = taken["start"], taken["end"], taken["field"]
            for term in range(first, stop):
                overlaps = (spans[term]["start"] < end) & (start < spans[term]["end"])
                same_field = (field > 0) & (spans[term]["field"] == field)
                leads[term] *= not (overlaps | same_field)
    return chosen


@kernel
def _spell_strongest(terms: Terms, scored: DocumentScores, top_labels: NDArray[np.int64]) -> Codes:
    """A line for each document, with tabs between phrases. A field's is `name: value`."""
    codes, categories, spans = terms.codes, terms.categories, terms.spans
    chosen = _strongest(terms, scored, top_labels)
    lines, length = np.empty(chosen.size * (2 * MAX_PHRASE + 4), np.uint32), 0

    def write(code: int) -> None:
        nonlocal length
        lines[length] = code
        length += 1

    def copy(start: int, end: int) -> None:
        """Stop at a separator or at MAX_PHRASE, and write a run of white space as one blank."""
        limit, after_space = length + MAX_PHRASE, True
        for position in range(start, end):
            category = categories[codes[position]]
            if length == limit or category == SEPARATOR:
                break
            if category != SPACE or not after_space:
                write(BLANK if category == SPACE else codes[position])
            after_space = category == SPACE

    for document in range(len(chosen)):
        for place in range(MAX_EVIDENCE):
            if chosen[document, place] == NONE:
                break
            span = spans[chosen[document, place]]
            if place:
                write(TAB)
            if span["field"]:
                copy(span["field"], span["start"])
                write(COLON)
                write(BLANK)
            copy(span["start"], span["end"])
        write(NEWLINE)
    return lines[: length - 1]
