"""However events are batched, forwarded again or replayed, they leave the same users."""

from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.recommend.profile import Profile
from palate_service.agents.partition import Partition
from palate_service.event_log import FORMAT, Action, Entry, LogRecord
from palate_service.store.profiles import Head, decode_head
from palate_service.stream.agent import Claim
from palate_service.stream.cluster import Span

ALPHA = 0.9
ACTIONS = [*[Action.UPDATE] * 8, Action.NOTE, Action.FORGET]


@st.composite
def entries(draw):
    """Each user keeps to one of two source partitions, whose offsets have gaps."""
    drawn, offsets = [], [-1, -1]
    for user in draw(st.lists(st.integers(0, 3), max_size=30)):
        offsets[user % 2] += draw(st.integers(1, 3))
        entry = Entry(draw(st.sampled_from(ACTIONS)), f"u{user}", user % 2, offsets[user % 2])
        entry.item_key, entry.beta = draw(st.integers(0, 4)), draw(st.sampled_from([0.5, 1, -3]))
        entry.event_id = draw(st.sampled_from([None, None, None, "a", "b"]))
        drawn.append(entry)
    return drawn


def stumbling(data, things):
    """Runs that cover everything. Any may start again from an earlier place, as after a crash."""
    reached = 0
    while reached < len(things):
        start = data.draw(st.just(reached) | st.integers(0, reached))
        end = data.draw(st.integers(start + 1, len(things)))
        yield things[start:end]
        reached = max(reached, end)


def record(entries, source_id="events"):
    return LogRecord(FORMAT, 1, source_id, ALPHA, 0, entries)


def applied(batches):
    """Each batch goes to a new owner, who knows only what the last one stored."""
    users, stored, likes = defaultdict(lambda: None), b"", []
    for batch in batches:
        head = decode_head(stored) or Head("log", 1)
        partition = Partition(Claim(Span(0, 0), 0, 0), stored, head, 100)
        for offset, log_record in batch:
            likes += partition.apply(log_record, offset, 0, users)
        stored = partition.change(users).head
    return {user_id: user for user_id, user in users.items() if user}, likes


def one_by_one(entries):
    return applied([[(offset, record([entry]))] for offset, entry in enumerate(entries)])


@given(entries(), st.data())
def test_any_batching_forwarding_and_replay_gives_the_same_users(entries, data):
    for entry in entries:
        # Likes soon after a `forget` are withheld only by the owner who saw it.
        entry.liked = entry.beta > 0 and not any(e.action is Action.FORGET for e in entries)
    log = list(enumerate(record(run) for run in stumbling(data, entries)))
    users, likes = applied(stumbling(data, log))
    expected_users, every_like = one_by_one(entries)
    assert users == expected_users
    # An owner that has seen a `forget` holds that user's likes back, but none may count twice.
    assert not Counter(likes) - Counter(every_like)
    assert likes == every_like or any(entry.action is Action.FORGET for entry in entries)


@given(entries())
def test_the_users_follow_the_formula(entries):
    weights, seen = defaultdict(dict), defaultdict(set)
    for entry in entries:
        own = weights[entry.user_id]
        if entry.event_id in seen[entry.user_id]:
            continue
        seen[entry.user_id] |= {entry.event_id} - {None}
        if entry.action is Action.FORGET:
            del weights[entry.user_id], seen[entry.user_id]
        elif entry.action is Action.UPDATE:
            own |= {key: ALPHA * weight for key, weight in own.items()}
            own[entry.item_key] = own.get(entry.item_key, 0) + entry.beta

    users, _ = one_by_one(entries)
    assert users.keys() == weights.keys()
    for user_id, user in users.items():
        found = {key: weight for key, weight, _ in Profile(user.profile).met.tolist()}
        assert found == pytest.approx(weights[user_id], abs=1e-4)


def test_the_same_offsets_of_another_topic_are_no_replay():
    entry = Entry(Action.UPDATE, "ann", 0, 0, item_key=7, beta=1)
    users, _ = applied([[(0, record([entry], "old")), (1, record([entry], "re-created"))]])
    assert Profile(users["ann"].profile).met["weight"] == pytest.approx([1 + ALPHA])


def test_an_expiry_spares_a_user_who_has_come_back_since():
    partition = Partition(Claim(Span(0, 0), 0, 0), b"", Head("log", 1), 100)
    users = {"ann": None}
    partition.apply(record([Entry(Action.NOTE, "ann", 0, 0)]), 0, 2000, users)
    partition.apply(record([Entry(Action.EXPIRE, "ann", time=1000)]), 1, 3000, users)
    assert users["ann"]
    partition.apply(record([Entry(Action.EXPIRE, "ann", time=2000)]), 2, 4000, users)
    assert users["ann"] is None


def test_forgetting_between_repeats_does_not_make_them_count():
    def liking(user_id, offset):
        return Entry(Action.UPDATE, user_id, 0, offset, item_key=7, beta=1.0, liked=True)

    entries = [
        liking("ann", 0),
        Entry(Action.FORGET, "ann", 0, 1),
        liking("ann", 2),
        liking("bob", 3),
    ]
    users, likes = applied([[(0, record(entries))]])
    assert len(likes) == 2
    assert users["ann"].profile == users["bob"].profile
