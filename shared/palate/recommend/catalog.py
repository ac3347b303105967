"""Every item that is not erased, as rows of arrays that kernels can read."""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from palate.recommend import table
from palate.recommend.arrays import Ragged, Rows, grown
from palate.recommend.corpus import Corpus, Refit
from palate.recommend.filters import Listings, Mask, keys_of
from palate.recommend.keys import key_of
from palate.recommend.options import ContentOptions
from palate.recommend.ranking import NO_ROW
from palate.recommend.stop_words import BUILT_IN
from palate.recommend.vectors import Floats, Vectors
from palate.records import Filters, Item

CACHED_MASKS = 16


class Catalog:
    """The live items. An item keeps its row until it is erased; the row is then reused.

    The arrays by row may be longer than `ids`, and `apply` may replace them: read them afresh.

    ids           the item's id ("" for a free row)
    encoded_ids   the same in UTF-8, for kernels to order ties by
    keys          `key_of` that id
    published_at  epoch seconds, or NaN
    arrived       the `revision` that brought the item, so later items have larger ones
    links         the keys of the items that it links to
    table         from keys to rows, for `table.look_up(catalog.table, key)` in a kernel
    revision      rises by one with each change; see `changed_since`
    """

    def __init__(self, options: ContentOptions, stop_words: frozenset[str] | None = None) -> None:
        if stop_words is None and options.stop_words not in BUILT_IN:
            raise ValueError(
                f"stop_words is {options.stop_words!r}: use `english` or `none`, "
                "or read that file and pass its words"
            )
        self.options = options
        self.corpus = Corpus(
            options, BUILT_IN[options.stop_words] if stop_words is None else stop_words
        )
        self.ids: list[str] = []
        self.encoded_ids = Ragged(np.dtype(np.uint8))
        self.keys: NDArray[np.int64] = np.zeros(0, np.int64)
        self.published_at: Floats = np.zeros(0)
        self.arrived: NDArray[np.int64] = np.zeros(0, np.int64)
        self.links = Ragged(np.dtype(np.int64))
        self.table = table.new_table()
        self.revision = 0
        self._titles: dict[str, str | None] = {}
        self._tags = Ragged(np.dtype(np.int64))
        self._listed_until: Floats = np.zeros(0)
        self._revised: NDArray[np.int64] = np.zeros(0, np.int64)
        self._free_rows: list[int] = []
        self._masks: dict[Filters, Mask] = {}
        self._withdrawals = 0
        self._counted_until, self._next_expiry = -np.inf, np.inf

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
        if revision == self.revision:
            return np.zeros(0, np.int32)
        return np.flatnonzero(self._revised > revision).astype(np.int32)

    def apply(self, changes: Sequence[tuple[str, Item | None]]) -> None:
        """Add, edit or (with None) erase items by id. The last change to an id wins."""
        latest = dict(changes)
        keys = keys_of(list(latest))
        known = self.rows_of(keys).tolist()
        erased, stored = [], []
        for (item_id, item), key, row in zip(latest.items(), keys.tolist(), known, strict=True):
            self.revision += 1
            if item is not None:
                stored.append((self._store(item_id, key, row, item), item))
            elif row != NO_ROW:
                erased.append(self._erase(row))
        self._free_rows += erased

        rows = np.array([row for row, _ in stored] + erased, np.int32)
        items, blanks = [item for _, item in stored], [()] * len(erased)
        self.table = table.with_room(self.table, len(self.ids))
        table.remove_all(self.table, self.keys[rows[len(items) :]])
        table.put_all(self.table, self.keys[rows[: len(items)]], rows[: len(items)])
        ids = [self.ids[row].encode() for row in rows.tolist()]
        self.encoded_ids.put(rows, [*map(len, ids)], np.frombuffer(b"".join(ids), np.uint8))
        _put_keys(self._tags, rows, [*(set(item.tags or ()) for item in items), *blanks])
        _put_keys(self.links, rows, [*(item.links or () for item in items), *blanks])
        self.corpus.put(rows, [*map(_text_of, items), *[None] * len(erased)])

    @property
    def vectors(self) -> Vectors:
        """The items' vectors, for the kernels of `palate.recommend.vectors`."""
        return self.corpus.vectors

    def scratch(self) -> Floats:
        """A zero for each term, for those kernels to work in and leave as they found it."""
        return self.corpus.scratch

    @property
    def drift(self) -> float:
        """The share of items whose text changed since the last fit. At 0 the IDF is current."""
        return min(1.0, self.corpus.unfitted / max(1, len(self)))

    def begin_refit(self) -> Refit:
        """Start to refit the IDF. `run` the result in any thread, then `finish_refit` it."""
        return self.corpus.begin_refit()

    def finish_refit(self, refit: Refit) -> None:
        self.corpus.finish_refit(refit)

    def refit(self) -> None:
        refit = self.begin_refit()
        refit.run()
        self.finish_refit(refit)

    def allowed(self, filters: Filters, now: float) -> NDArray[np.bool_]:
        """Whether each row is available, unexpired and passes the filters. Do not change it."""
        if filters.exclude_ids:  # These differ with every request, so they share a cached mask.
            allowed = self.allowed(replace(filters, exclude_ids=()), now).copy()
            rows = self.rows_of(keys_of(filters.exclude_ids))
            allowed[rows[rows != NO_ROW]] = False
            return allowed
        mask = self._masks[filters] = self._masks.pop(filters, None) or Mask(filters)
        if len(self._masks) > CACHED_MASKS:
            del self._masks[next(iter(self._masks))]
        if mask.revision != self.revision:
            listings = Listings(self._listed_until, self.published_at, self._tags)
            mask.revise(listings, self.changed_since(mask.revision))
            mask.revision = self.revision
        return mask.at(now)[: len(self.ids)]

    def recommendable(self, keys: NDArray[np.int64], now: float) -> NDArray[np.bool_]:
        """Whether each key's item is known, available and unexpired."""
        rows = self.rows_of(keys)
        known: NDArray[np.bool_] = rows != NO_ROW
        known[known] = self._listed_until[rows[known]] > now
        return known

    def withdrawals(self, now: float) -> int:
        """A count that rises whenever a recommendable item is hidden, erased or expires."""
        if now >= self._next_expiry:
            until = self._listed_until
            self._withdrawals += int(((until > self._counted_until) & (until <= now)).sum())
            self._next_expiry = until.min(where=until > now, initial=np.inf)
        self._counted_until = max(self._counted_until, now)
        return self._withdrawals

    def _store(self, item_id: str, key: int, row: int, item: Item) -> int:
        if row == NO_ROW:
            row = self._free_rows.pop() if self._free_rows else self._new_row()
            self.ids[row], self.keys[row], self.arrived[row] = item_id, key, self.revision
        self._titles[item_id] = item.title
        self.published_at[row] = np.nan if item.published_at is None else item.published_at
        expires_at = np.inf if item.expires_at is None else item.expires_at
        self._list(row, expires_at if item.available else -np.inf)
        return row

    def _erase(self, row: int) -> int:
        del self._titles[self.ids[row]]
        self.ids[row] = ""
        self._list(row, -np.inf)
        return row

    def _list(self, row: int, until: float) -> None:
        if until > self._counted_until:
            self._next_expiry = min(self._next_expiry, until)
        elif self._listed_until[row] > self._counted_until:
            self._withdrawals += 1
        self._listed_until[row], self._revised[row] = until, self.revision

    def _new_row(self) -> int:
        self.ids.append("")
        if (count := len(self.ids)) > len(self.keys):
            self.keys = grown(self.keys, count)
            self.published_at = grown(self.published_at, count, np.nan)
            self.arrived = grown(self.arrived, count)
            self._listed_until = grown(self._listed_until, count, -np.inf)
            self._revised = grown(self._revised, count)
        return count - 1


def _text_of(item: Item) -> str:
    return " ".join([item.title or "", item.text or "", *(item.tags or ())])


def _put_keys(ragged: Ragged[np.int64], rows: Rows, names: list[Collection[str]]) -> None:
    keys = np.array([key_of(name) for run in names for name in run], np.int64)
    ragged.put(rows, [*map(len, names)], keys)
