"""Which of a model's examples are active: the newest of each group, within a memory budget.

A group is one label's examples in one pool of teachers. Labels with no user have a pool of their
own, and users are hashed into the others, so a user's flood can evict only from that user's pool.
The rule looks only at the live labels and their order, so every worker agrees.
"""

import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from palate.classify.labels import Names, tally
from palate.classify.model.evicted import EvictedKeys

OVERHEAD_BYTES = 250
# A group stores this many times its share. The excess replaces examples that are unlearned.
STORED_SHARES = 1.5
USER_POOLS = 64
# A user is heavy, and is vetted, past both this many average examples and this share of the rest.
LIGHT_EXAMPLES, LIGHT_SHARE = 10, 0.0025
MAX_HEAVY_USERS = 100  # which bounds the time that vetting takes; any other has under 1%

# The budget is split at each level in turn: by whether there is a user, by pool, and by label.
Path = tuple[bool, int, str]
# Copies that an estimator has yet to learn or unlearn, by labels and document.
Pending = dict[tuple[Names, str], int]


def cost(document: str) -> int:
    return len(document.encode()) + OVERHEAD_BYTES


def fair_share(demands: Iterable[int], budget: float) -> float:
    """The max-min fair share: smaller demands are met in full, and the rest each get this much."""
    waiting = sorted(demands, reverse=True)
    while waiting and waiting[-1] * len(waiting) <= budget:
        budget -= waiting.pop()
    return budget // len(waiting) if waiting else math.inf


class StoredExample(Struct, gc=False):
    names: Names
    document: str
    user: str | None = None
    timestamp: float = math.inf
    position: int = 0  # rises with each example that is put
    is_counted: bool = False  # active, and not held back because of its user


@dataclass(slots=True)
class Group:
    """Examples by key, oldest first. All in `reserve` are older than `active`."""

    path: Path
    active: OrderedDict[str, StoredExample] = field(default_factory=OrderedDict)
    reserve: OrderedDict[str, StoredExample] = field(default_factory=OrderedDict)
    active_bytes: int = 0
    stored_bytes: int = 0  # active and in reserve
    counted: int = 0
    evicted: int = 0


class ExampleStore:
    """With `multi_label`, a pool is one group. `true_sizes` needs `remembers_evicted`."""

    def __init__(
        self, budget: int, multi_label: bool = False, remembers_evicted: bool = True
    ) -> None:
        self.labels: Counter[str] = Counter()
        """How many stored examples have each label."""
        self.counted: Counter[str] = Counter()
        """How many of those are counted."""
        self.active_examples = self.active_bytes = 0
        self.changes = 0
        """Rises whenever the live labels, or which of them are held back, change."""
        self.needs_reload = False
        """Whether there is room again for examples that were evicted."""
        self.verdicts: dict[str, bool] = {}
        """Whether each heavy user passed the last vetting."""
        self._budget, self._multi_label = budget, multi_label
        self._remembers_evicted = remembers_evicted
        self._groups: dict[Path, Group] = {}
        self._by_key: dict[str, Group] = {}
        self._evicted: EvictedKeys[Group] = EvictedKeys()
        self._by_user: dict[str, tuple[int, int]] = {}  # active examples, and their bytes
        self._subscribers: list[Pending] = []

    def __bool__(self) -> bool:
        return bool(self._groups)

    def labels_after(self, key: str, names: Names) -> int:
        """How many labels there would be if the key had these."""
        new = sum(name not in self.labels for name in names)
        if new and (group := self._by_key.get(key)) and not group.evicted:
            old = group.active.get(key) or group.reserve[key]
            new -= sum(self.labels[name] == 1 for name in old.names if name not in names)
        return len(self.labels) + new

    def put(self, key: str, example: StoredExample) -> None:
        self.remove(key)
        self.changes = example.position = self.changes + 1
        user, label = example.user, "" if self._multi_label else example.names[0]
        pool = 0 if user is None else xxh3_64_intdigest(user.encode()) % USER_POOLS
        path = user is not None, pool, label
        if path not in self._groups:
            self._groups[path] = Group(path)
        group = self._by_key[key] = self._groups[path]
        group.active[key] = example
        self._store(group, example, 1)
        self._activate(group, example, 1)

    def remove(self, key: str) -> None:
        if group := self._by_key.pop(key, None):
            if key in group.active:
                self._activate(group, example := group.active.pop(key), -1)
            else:
                example = group.reserve.pop(key)
            self._store(group, example, -1)
        elif group := self._evicted.pop(key):
            group.evicted -= 1
        else:
            return
        self._note_removal(group)

    def expire(self, cutoff: float) -> None:
        """Remove the examples whose timestamp is before the cutoff."""
        for group in list(self._groups.values()):
            stored = chain(group.reserve.items(), group.active.items())
            for key in [key for key, example in stored if example.timestamp < cutoff]:
                self.remove(key)
        for group in self._evicted.pop_older(cutoff):
            group.evicted -= 1
            self._note_removal(group)

    def enforce_budget(self) -> None:
        """Give each group its fair share. Until then, every example that was put is active."""
        self.needs_reload = False
        for group, share in _shares(list(self._groups.values()), self._budget):
            if group.reserve or group.active_bytes > share:
                self._fit_to_share(group, share)
            self.needs_reload |= bool(group.evicted) and group.stored_bytes <= share

    def active(self) -> Iterator[StoredExample]:
        return chain.from_iterable(group.active.values() for group in self._groups.values())

    def true_sizes(self) -> Counter[str]:
        """How many examples of each label would be counted if there were no budget."""
        sizes: Counter[str] = Counter()
        for (_, _, label), group in self._groups.items():
            live = len(group.active) + len(group.reserve) + group.evicted
            sizes[label] += group.counted and group.counted * live // len(group.active)
        return sizes

    def heavy_users(self) -> set[str]:
        sizes = [(size, user) for user, (_, size) in self._by_user.items() if self._is_heavy(user)]
        return {user for _, user in sorted(sizes)[-MAX_HEAVY_USERS:]}

    def set_verdicts(self, verdicts: dict[str, bool]) -> int:
        """Count every active example, except those of heavy users who have not passed.
        Returns how many `changes` that made."""
        self.verdicts, changes = verdicts, 0
        held_back = {user for user in self.heavy_users() if not verdicts.get(user)}
        for group in self._groups.values():
            if held_back or group.counted < len(group.active):
                for example in group.active.values():
                    changes += example.is_counted == (example.user in held_back)
                    self._count(group, example, example.user not in held_back)
        self.changes += changes
        return changes

    def subscribe(self, pending: Pending) -> None:
        """Add the counted examples to `pending`, and from now on every change to them."""
        self._subscribers.append(pending)
        self._add_counted(pending, 1)

    def unsubscribe(self, pending: Pending) -> None:
        self._subscribers = [other for other in self._subscribers if other is not pending]
        self._add_counted(pending, -1)

    def _add_counted(self, pending: Pending, copies: int) -> None:
        for example in self.active():
            if example.is_counted:
                _add(pending, example, copies)

    def _is_heavy(self, user: str) -> bool:
        examples, size = self._by_user[user]
        others, others_size = self.active_examples - examples, self.active_bytes - size
        return others > 0 and size > others_size * max(LIGHT_EXAMPLES / others, LIGHT_SHARE)

    def _note_removal(self, group: Group) -> None:
        self.changes += 1
        if not group.stored_bytes and not group.evicted:
            del self._groups[group.path]

    def _fit_to_share(self, group: Group, share: float) -> None:
        """An example is active if the newer ones of its group fit in the share."""
        active, reserve = group.active, group.reserve
        while reserve and group.active_bytes <= share:
            key, example = reserve.popitem()
            active[key] = example
            active.move_to_end(key, last=False)
            self._activate(group, example, 1)
        while group.active_bytes - _oldest_cost(active) > share:
            key, example = active.popitem(last=False)
            reserve[key] = example
            self._activate(group, example, -1)
        while reserve and group.stored_bytes - _oldest_cost(reserve) > STORED_SHARES * share:
            key, example = reserve.popitem(last=False)
            del self._by_key[key]
            self._store(group, example, -1)
            group.evicted += 1
            if self._remembers_evicted:
                self._evicted.add(key, group, example.timestamp)

    def _store(self, group: Group, example: StoredExample, sign: int) -> None:
        group.stored_bytes += sign * cost(example.document)
        tally(self.labels, example.names, sign)

    def _activate(self, group: Group, example: StoredExample, sign: int) -> None:
        """Record that the example has become active, or with -1, that it no longer is."""
        size, user, is_counted = sign * cost(example.document), example.user, sign > 0
        group.active_bytes += size
        self.active_bytes += size
        self.active_examples += sign
        if user is not None:
            examples, earlier = self._by_user.pop(user, (0, 0))
            if examples + sign:
                self._by_user[user] = examples + sign, earlier + size
            # A heavy user's new example is not counted until they pass vetting.
            is_counted = is_counted and self.verdicts.get(user, not self._is_heavy(user))
        self._count(group, example, is_counted)

    def _count(self, group: Group, example: StoredExample, is_counted: bool) -> None:
        if copies := is_counted - example.is_counted:
            example.is_counted = is_counted
            group.counted += copies
            tally(self.counted, example.names, copies)
            for pending in self._subscribers:
                _add(pending, example, copies)


def _shares(
    groups: Sequence[Group], budget: float, level: int = 0
) -> Iterator[tuple[Group, float]]:
    """Each group's share, splitting the budget fairly at each level of their paths."""
    if len(groups) == 1 or budget == math.inf:
        yield from ((group, budget) for group in groups)
        return
    branches = defaultdict(list)
    for group in groups:
        branches[group.path[level]].append(group)
    share = fair_share((sum(x.stored_bytes for x in own) for own in branches.values()), budget)
    for own in branches.values():
        yield from _shares(own, share, level + 1)


def _add(pending: Pending, example: StoredExample, copies: int) -> None:
    if net := pending.pop((example.names, example.document), 0) + copies:
        pending[example.names, example.document] = net


def _oldest_cost(examples: OrderedDict[str, StoredExample]) -> int:
    return cost(next(iter(examples.values())).document)
