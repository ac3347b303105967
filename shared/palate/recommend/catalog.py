"""Every item that is not erased, as rows of arrays that kernels can read."""

import dataclasses
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from palate.kernels import table
from palate.kernels.arrays import Flags, Floats, Ragged, Rows, allocate, grown
from palate.recommend.items.attributes import Attributes
from palate.recommend.items.availability import Availability, Mask, keys_of, put_keys
from palate.recommend.items.corpus import Corpus, Fit
from palate.recommend.items.dates import NewItems, find_new_items
from palate.recommend.items.embeddings import EmbeddingFit, Embeddings
from palate.recommend.items.vectors import Vectors
from palate.recommend.options import ContentOptions
from palate.recommend.ranking import NO_ROW
from palate.records import Filters, Item
from palate.text.stop_words import BUILT_IN
from palate.where.evaluation import Scope
from palate.where.syntax import Condition

CACHED_MASKS, CACHED_CONDITIONS = 16, 128
REMEMBERED_CHANGES = 10_000  # so that finding the latest needs no pass over the catalog
MAX_TITLE_CHARACTERS = 300


class Refit(NamedTuple):
    """A snapshot of the catalog's texts. `run` fits it, and needs no lock."""

    texts: Fit
    titles: Fit
    embeddings: EmbeddingFit

    def run(self) -> None:
        self.texts.run()
        self.titles.run()
        self.embeddings.run()


@dataclasses.dataclass
class _Matches:
    """Whether each row met a condition at this revision."""

    by_row: Flags
    revision: int = 0


class Catalog:
    """The live items. An item keeps its row until it is erased; the row is then reused.

    The arrays by row may be longer than `ids`, and `apply` may replace them: read them afresh.
    Use a catalog and its rankings from one thread at a time; only `Refit.run` may go beside them.

    ids           the item's id ("" for a free row)
    encoded_ids   the same in UTF-8, for kernels to order ties by
    keys          `key_of` that id
    corpus        the vectors of its title, text and tags together
    titles        the vectors of its title alone
    published_at  epoch seconds, or NaN
    arrived_at    epoch seconds: 0 if `apply` was not told, and NaN for a free row
    links         the keys of the items that it links to
    attributes    what rules test, and lists can show
    embeddings    those that the items came with
    table         from keys to rows, for `table.look_up(catalog.table, key)` in a kernel
    revision      rises by one with each change; see `changed_since`
    row_changes   rises when an item is added or erased
    mask_lookups  how often `allowed` found its filters cached
    """

    def __init__(self, options: ContentOptions, stop_words: frozenset[str] | None = None) -> None:
        if stop_words is None and options.stop_words not in ("auto", *BUILT_IN):
            raise ValueError(
                f"stop_words is {options.stop_words!r}: use `auto`, `english` or `none`, "
                "or read that file and pass its words"
            )
        self.options = options
        words = BUILT_IN.get(options.stop_words) if stop_words is None else stop_words
        self.corpus, self.titles = Corpus(options, words), Corpus(ContentOptions(), words)
        self.ids: list[str] = []
        self.encoded_ids = Ragged(np.dtype(np.uint8))
        self.keys: NDArray[np.int64] = np.zeros(0, np.int64)
        self.arrived_at: Floats = np.zeros(0)
        self.links = Ragged(np.dtype(np.int64))
        self.table = table.new_table()
        self.attributes = Attributes()
        self.embeddings = Embeddings()
        self.revision = self.row_changes = 0
        self.mask_lookups = {"hit": 0, "miss": 0}
        self._titles: dict[str, str | None] = {}
        self._availability = Availability()
        self._new_items: NewItems | None = None
        self._revised: NDArray[np.int64] = np.zeros(0, np.int64)
        self._latest_rows: Rows = np.zeros(0, np.int32)  # one for each of the last revisions
        self._free_rows: list[int] = []
        self._masks: dict[Filters, Mask] = {}
        self._matches = lru_cache(CACHED_CONDITIONS)(lambda _: _Matches(np.zeros(0, np.bool_)))

    def __len__(self) -> int:
        return len(self._titles)

    def __contains__(self, item_id: str) -> bool:
        return item_id in self._titles

    def title(self, item_id: str) -> str | None:
        return self._titles.get(item_id)

    def rows_of(self, keys: NDArray[np.int64]) -> Rows:
        """The row of each key, or NO_ROW if its item is unknown or erased."""
        return table.look_up_all(self.table, np.array(keys, np.int64))

    def changed_since(self, revision: int) -> Rows:
        """The rows that were added, edited or erased after the catalog had this `revision`."""
        if (count := self.revision - revision) <= len(self._latest_rows):
            return np.unique(self._latest_rows[len(self._latest_rows) - count :])
        return np.flatnonzero(self._revised > revision).astype(np.int32)

    def apply(
        self, changes: Sequence[tuple[str, Item | None]], arrived_at: Sequence[float] | None = None
    ) -> None:
        """Add, edit or (with None) erase items by id. The last change to an id wins.

        `arrived_at` has the time of each change, so that what is new is the same after a restart.
        """
        arrivals: dict[str, float] = {}
        if arrived_at is not None:
            for (item_id, item), time in zip(changes, arrived_at, strict=True):
                if item is not None:
                    arrivals.setdefault(item_id, time)
        latest = {i: item for i, item in dict(changes).items() if item is not None or i in self}
        ids, items, keys = list(latest), list(latest.values()), keys_of(latest)
        rows = self.rows_of(keys)
        new, erased = rows == NO_ROW, np.array([item is None for item in items], np.bool_)
        rows[new] = self._allocate_rows(int(new.sum()))
        self._free_rows += rows[erased].tolist()
        table.remove_all(self.table, keys[erased])
        table.put_all(self.table, keys[new], rows[new])

        self.keys[rows], self._revised[rows] = keys, self.revision + 1 + np.arange(len(rows))
        self.revision += len(rows)
        self._latest_rows = np.append(self._latest_rows, rows)[-REMEMBERED_CHANGES:]
        changes_rows = bool(new.any() or erased.any())
        self.row_changes += changes_rows
        self.arrived_at[rows[new]] = [arrivals.get(i, 0.0) for i in compress(ids, new)]
        self.arrived_at[rows[erased]] = np.nan
        for row, item_id, item in zip(rows.tolist(), ids, items, strict=True):
            if item is None:
                self.ids[row] = ""
                del self._titles[item_id]
            else:
                self.ids[row], self._titles[item_id] = item_id, item.title

        encoded = [item_id.encode() for item_id in ids]
        self.encoded_ids.put(rows, [*map(len, encoded)], np.frombuffer(b"".join(encoded), np.uint8))
        put_keys(self.links, rows, [(item.links or ()) if item else () for item in items])
        dates = None if changes_rows else self.published_at[rows]
        self._availability.put(rows, items)
        if dates is None or not np.array_equal(dates, self.published_at[rows], equal_nan=True):
            self._new_items = None
        self.attributes.put(rows, items)
        self.embeddings.put(rows, items)
        self.corpus.put(rows, [text_of(item) if item else None for item in items])
        titles = [item.title if item else None for item in items]
        self.titles.put(rows, [title and title[:MAX_TITLE_CHARACTERS] for title in titles])

    @property
    def published_at(self) -> Floats:
        return self._availability.published_at

    @property
    def vectors(self) -> Vectors:
        """The items' vectors, for the kernels of `palate.recommend.items.vectors`."""
        return self.corpus.vectors

    def new_items(self, now: float) -> NewItems:
        """The rows that were published or arrived lately, latest first."""
        found, size = self._new_items, len(self.ids)
        if found is None or not found.valid_from <= now < found.valid_until:
            dates = self.published_at[:size], self.arrived_at[:size]
            found = self._new_items = find_new_items(*dates, self.keys[:size], now)
        return found

    @property
    def unfitted_share(self) -> float:
        """The share of items whose content changed since the last fit. At 0 the IDF is current."""
        changed = len(self.corpus.unfitted), len(self.titles.unfitted), self.embeddings.unfitted
        return min(1.0, max(changed) / max(1, len(self)))

    def begin_refit(self) -> Refit:
        """Start to refit the IDF. `run` the result in any thread, then `finish_refit` it."""
        texts, titles = self.corpus.begin_fit(self.keys), self.titles.begin_fit(self.keys)
        return Refit(texts, titles, self.embeddings.begin_fit(self.keys))

    def finish_refit(self, refit: Refit) -> None:
        """Adopt the fitted IDF. Changes made since `begin_refit` stay, and are still unfitted."""
        self.corpus.finish_fit(refit.texts)
        self.titles.finish_fit(refit.titles)
        self.embeddings.finish_fit(refit.embeddings)

    def refit(self) -> None:
        refit = self.begin_refit()
        refit.run()
        self.finish_refit(refit)

    def allowed(self, filters: Filters, now: float) -> NDArray[np.bool_]:
        """Whether each row is recommendable and passes the filters. Do not change it."""
        if filters.exclude_ids:  # These differ with every request, so they share a cached mask.
            allowed = self.allowed(replace(filters, exclude_ids=()), now).copy()
            rows = self.rows_of(keys_of(filters.exclude_ids))
            allowed[rows[rows != NO_ROW]] = False
            return allowed
        self.mask_lookups["hit" if filters in self._masks else "miss"] += 1
        cached = self._masks.pop(filters, None)
        mask = self._masks[filters] = cached or Mask(filters)
        if len(self._masks) > CACHED_MASKS:
            del self._masks[next(iter(self._masks))]
        if mask.revision != self.revision:
            mask.update(self._availability, self.changed_since(mask.revision))
            mask.revision = self.revision
        return mask.at(now)[: len(self.ids)]

    def matching(self, condition: Condition, scope: Scope) -> Flags:
        """`scope.test`, for a condition that is used often. Only changed rows are tested again."""
        if condition.params or condition.item_names:
            return scope.test(condition)
        kept = self._matches(condition.text)
        kept.by_row = grown(kept.by_row, scope.size)
        if (changes := self.revision - kept.revision) >= min(scope.size, REMEMBERED_CHANGES):
            kept.by_row[: scope.size] = scope.test(condition)
        elif changes:
            rows = self.changed_since(kept.revision)
            changed_scope = dataclasses.replace(scope, size=len(rows), rows=rows)
            kept.by_row[rows] = changed_scope.test(condition)
        kept.revision = self.revision
        return kept.by_row[: scope.size]

    def recommendable(self, keys: NDArray[np.int64], now: float) -> NDArray[np.bool_]:
        """Whether each key's item is known, available, published and unexpired."""
        rows = self.rows_of(keys)
        known: NDArray[np.bool_] = rows != NO_ROW
        known[known] = self._availability.is_available(rows[known], now)
        return known

    def hidden_count(self, now: float) -> int:
        """How many items are not recommendable."""
        return len(self) - int(np.count_nonzero(self._availability.is_available(slice(None), now)))

    def withdrawals(self, now: float) -> int:
        """A count that rises whenever an item stops being recommendable."""
        return self._availability.withdrawals(now)

    def _allocate_rows(self, count: int) -> list[int]:
        rows = allocate(self.ids, self._free_rows, count)
        size = len(self.ids)
        self.keys, self.arrived_at = grown(self.keys, size), grown(self.arrived_at, size)
        self._revised, self.table = grown(self._revised, size), table.with_room(self.table, size)
        return rows


def text_of(item: Item) -> str:
    """The text that makes an item's vector."""
    return " ".join([item.title or "", item.text or "", *(item.tags or ())])
