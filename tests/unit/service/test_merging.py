"""Merges between log partitions whose owners run at any pace, crash, and lose Redis."""

import random
from collections import defaultdict

import msgspec
import numpy as np
import pytest

from palate.recommend.keys import key_of
from palate.recommend.profile import DISLIKED, LIKED, Profile
from palate.recommend.users import merging
from palate.recommend.users.applying import Users
from palate.recommend.users.betas import Betas
from palate.recommend.users.events import FOLLOW_MS, Action, WeighedEvent, weigh
from palate.records import Event, InvalidRecord
from palate_service.agents.recommender.partition import Partition
from palate_service.store.profiles import Checkpoint
from palate_service.stream.records import partition_of
from palate_service.topics import event_log
from palate_service.topics.event_log import FORMAT, LogRecord

PARTITIONS = 3


class Log:
    """The event log with an owner for each partition. Records go through their stored format."""

    def __init__(self, alpha=0.5, seed=0):
        self.alpha, self.now, self._random = alpha, 10**9, random.Random(seed)
        self._records, self._sent = defaultdict(list), 0
        self._owners = {number: self._new_owner() for number in range(PARTITIONS)}
        self.likes = set()

    def send(self, user_id, kind, item_id=None, **more):
        self.now, self._sent = self.now + 1, self._sent + 1
        event = Event(user_id, kind, item_id, **more)
        self._append(weigh(event, Betas(), 0, self._sent, self.now), "events")

    def merge(self, old, new, **more):
        self.send(new, "merge", from_user_id=old, **more)

    def settle(self):
        """An owner that starts over passes everything on again, as after a crash before saving."""
        for step in range(10_000):
            behind = [n for n in self._owners if self._offset(n) < len(self._records[n])]
            if not behind:
                return self
            number = self._random.choice(behind)
            if step < 100 and self._random.random() < 0.02:
                self._owners[number] = self._new_owner()
            self._apply_next(number)
        raise AssertionError("events go round for ever")

    def user(self, user_id):
        return self.users_of(user_id).users.get(user_id)

    def users_of(self, user_id):
        return self._owners[partition_of(user_id.encode(), PARTITIONS)][1]

    def weights(self):
        self.settle()
        names = {key_of(name): name for name in map(chr, range(32, 500))}
        return {
            user_id: {
                names[k]: round(w, 5) for k, w in user.profile.met[["key", "weight"]].tolist()
            }
            for _, users in self._owners.values()
            for user_id, user in users.users.items()
            if user
        }

    def largest_record(self):
        return max(len(value) for values in self._records.values() for value in values)

    def _new_owner(self):
        return Partition(b"", Checkpoint("log", PARTITIONS), 0), Users()

    def _offset(self, number):
        return self._owners[number][0].checkpoint.offset

    def _append(self, event, source_id):
        record = LogRecord(FORMAT, PARTITIONS, source_id, self.alpha, 0, [event], "log")
        number = partition_of(event.user_id.encode(), PARTITIONS)
        self._records[number].append(msgspec.msgpack.encode(record))

    def _apply_next(self, number):
        (partition, users), offset = self._owners[number], self._offset(number)
        log = [
            msgspec.msgpack.decode(v, type=LogRecord) for v in self._records[number][: offset + 1]
        ]
        for like in partition.apply(log[-1], offset, self.now, users):
            self.likes.add((number, offset, like.event.item_key))
        while users.needs_replay:
            user_id, marks = users.needs_replay.pop(), {}
            deliveries = [d for record in log for d in record.deliveries(marks, self.now)]
            users.replay(user_id, [d for d in deliveries if d.event.user_id == user_id])
        for event in event_log.numbered(users.take_forwarded(), number, offset):
            self._append(event, "log")


@pytest.fixture(params=range(5))
def log(request):
    return Log(seed=request.param)


def test_weights_add_as_of_the_merge_however_late_the_history_arrives(log):
    for user_id, item_id in [("old", "a"), ("old", "b"), ("ann", "b")]:
        log.send(user_id, "read", item_id)
    log.merge("old", "ann")
    log.send("ann", "read", "c")
    assert log.weights() == {"ann": {"a": 0.125, "b": 0.5, "c": 0.5}}
    assert not log.user("ann").awaited


def test_a_chain_that_is_under_way_at_once_ends_at_its_last_user(log):
    for user_id in "abc":
        log.send(user_id, "read", user_id)
    log.merge("a", "b")
    log.merge("b", "c")
    log.send("c", "read", "x")
    assert log.weights() == {"c": {"a": 0.25, "b": 0.25, "c": 0.25, "x": 0.5}}
    log.send("a", "read", "y")
    assert log.weights()["c"]["y"] == 0.5
    log.send("c", "forget")
    assert log.weights() == {}
    assert [log.users_of(u).markers[u].time for u in "abc"] == [log.now] * 3


@pytest.mark.parametrize("is_in_turn", [True, False])
def test_the_merge_that_closes_a_cycle_changes_nothing(log, is_in_turn):
    for user_id in "abc":
        log.send(user_id, "read", user_id)
    for old, new in ["ab", "bc", "ca", "cc", "ab"]:
        log.merge(old, new)
        if is_in_turn:
            log.settle()
    [weights] = log.weights().values()
    assert weights == {"a": 0.5, "b": 0.5, "c": 0.5}
    assert log.user("c") or not is_in_turn


def test_an_old_ids_events_follow_for_a_day_and_its_event_ids_stay_its_own(log):
    log.alpha = 1
    log.send("old", "read", "a", event_id=1)
    log.merge("old", "ann", event_id=2)
    merged_at = log.now
    log.settle()
    assert log.user("ann").event_id == "2"
    for event_id, item_id in [(1, "a"), (2, "b"), (2, "b")]:
        log.send("old", "read", item_id, event_id=event_id)
    log.now = merged_at + FOLLOW_MS - 1
    log.send("old", "read", "c")
    log.send("old", "read", "d")
    assert log.weights() == {"ann": {"a": 0.5, "b": 0.5, "c": 0.5}, "old": {"d": 0.5}}
    assert len(log.likes) == 4

    log.send("ann", "forget")
    assert log.weights() == {"old": {"d": 0.5}}
    assert log.users_of("old").markers["old"].time == merged_at + FOLLOW_MS


def test_a_merges_event_id_shows_only_once_the_history_has_arrived():
    users, merge = Users(), Event("ann", "merge", event_id="m", from_user_id="old")
    users.apply(weigh(merge, Betas(), 0, 0, 0), 0, 1, 0)
    assert users.users["ann"].event_id is None
    list(users.apply_to_all(*users.take_forwarded()))
    assert users.users["ann"].event_id == "m"


def test_a_shared_id_gives_each_user_their_own_part_and_never_joins_them(log):
    for user_id, item_id in [("ann", "a"), ("bob", "b")]:
        log.merge("shared", user_id)
        log.settle().send("shared", "read", item_id)
    assert log.weights() == {"ann": {"a": 0.5}, "bob": {"b": 0.5}}
    log.send("ann", "forget")
    log.settle().send("shared", "read", "c")
    assert log.weights() == {"bob": {"b": 0.25, "c": 0.5}}


@pytest.mark.parametrize("forgotten", ["old", "ann"])
@pytest.mark.parametrize("is_in_turn", [True, False])
def test_a_forget_of_either_id_erases_both_and_the_link_between_them(log, forgotten, is_in_turn):
    log.send("old", "read", "a")
    log.send("ann", "read", "b")
    log.merge("old", "ann")
    if is_in_turn:
        log.settle()
    log.send(forgotten, "forget")
    forgotten_at = log.now
    log.send("ann", "read", "c")
    assert log.weights() == {"ann": {"c": 0.5}}
    markers = [log.users_of(user_id).markers[user_id] for user_id in ("old", "ann")]
    assert [(marker.time, marker.merged_into) for marker in markers] == [(forgotten_at, ())] * 2
    assert not log.user("ann").merged


def test_a_forget_before_the_merge_erases_only_its_own_user(log):
    log.send("old", "read", "a")
    log.send("ann", "read", "b")
    log.send("old", "forget")
    log.merge("old", "ann")
    assert log.weights() == {"ann": {"b": 0.5}}


@pytest.mark.parametrize("seed", range(60))
def test_whatever_is_merged_and_when_every_event_counts_once(seed):
    log, draw = Log(alpha=1, seed=seed), random.Random(seed)
    items = []
    for number in range(25):
        if draw.random() < 0.4:
            log.merge(*draw.choices("abcde", k=2))
        else:
            items.append(chr(65 + number))
            log.send(draw.choice("abcde"), "read", items[-1])
        if draw.random() < 0.2:
            log.settle()
    held = [pair for weights in log.weights().values() for pair in weights.items()]
    assert sorted(held) == [(item_id, 0.5) for item_id in items]
    assert len(log.likes) == len(items)


def test_the_largest_profile_moves_in_small_records():
    log, met = Log(), np.zeros(100_000, Profile().met.dtype)
    met["key"], met["weight"] = np.arange(len(met)), 1
    users = Users()
    users.apply(WeighedEvent(Action.NOTE, "old"), 0, 1, 0)
    users.users["old"].profile = Profile(met.tobytes())
    users.apply(WeighedEvent(Action.MOVE_OUT, "old", other_user_id="ann"), 0, 1, 0)
    for delivery in users.take_forwarded():
        log._append(delivery.event, "log")
        users.apply(*delivery)
    assert log.largest_record() < 50_000
    assert users.users["ann"].profile.packed == met.tobytes()


def profile_of(*events):
    profile = Profile()
    for time, kind, item_id in events:
        profile = profile.after(weigh(Event("", kind, item_id), Betas(), 0, 0, 0), 1, time)
    return profile


def test_entries_keep_their_types_and_their_order_in_time_and_the_later_opinion_wins():
    ours = profile_of((1, "delete", "a"), (3, "read", "c"), (9000, "delete", "b"))
    theirs = profile_of((2, "purchase", "b"), (4, "view", "a"), (5, "purchase", "c"))
    for merged in (merging.combined(ours, theirs), merging.combined(theirs, ours)):
        assert merged.met[["key", "weight", "time", "opinion", "visits", "types"]].tolist() == [
            (key_of("a"), -2.5, 4, LIKED, 1, merged.type_bits(["delete", "view"])),
            (key_of("c"), 2.5, 5, LIKED, 2, merged.type_bits(["read", "purchase"])),
            (key_of("b"), -1.0, 9000, DISLIKED, 1, merged.type_bits(["delete", "purchase"])),
        ]


@pytest.mark.parametrize(("first", "second"), [("old", "ann"), ("ann", "old")])
def test_within_one_second_the_profile_that_changed_last_has_the_later_opinion(first, second):
    log = Log()
    log.send(first, "read", "a")
    log.send(second, "delete", "a")
    log.merge("old", "ann")
    assert log.settle().user("ann").profile.met["opinion"].tolist() == [DISLIKED]


def test_a_merge_needs_an_old_id_unless_event_types_gives_the_name_another_meaning():
    event = Event("ann", "merge", "pull-request-7")
    with pytest.raises(InvalidRecord, match="needs a `from_user_id`"):
        Betas().beta(event)
    event.from_user_id = "bob"
    weighed = weigh(event, Betas(event_types={"merge": 2}), 0, 0, 0)
    assert (weighed.action, weighed.beta) == (Action.UPDATE, 2)
