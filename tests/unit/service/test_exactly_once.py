"""However events are batched, forwarded again or replayed, they leave the same users."""

from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.recommend.users.applying import Users
from palate.recommend.users.events import Action, WeighedEvent
from palate_service.agents.recommender.partition import Partition
from palate_service.store.profiles import Checkpoint, decode_checkpoint
from palate_service.topics.event_log import FORMAT, LogRecord

ALPHA = 0.9
ACTIONS = [*[Action.UPDATE] * 8, Action.NOTE, Action.FORGET]


@st.composite
def events(draw):
    """Each user keeps to one of two source partitions, whose offsets have gaps."""
    drawn, offsets = [], [-1, -1]
    for user in draw(st.lists(st.integers(0, 3), max_size=30)):
        offsets[user % 2] += draw(st.integers(1, 3))
        event = WeighedEvent(
            draw(st.sampled_from(ACTIONS)), f"u{user}", user % 2, offsets[user % 2]
        )
        event.item_key, event.beta = draw(st.integers(0, 4)), draw(st.sampled_from([0.5, 1, -3]))
        event.event_id = draw(st.sampled_from([None, None, None, "a", "b"]))
        event.liked, event.source_ends = event.beta > 0, {}
        drawn.append(event)
    return drawn


def with_crashes(data, things):
    """Runs that cover everything. Any may start again from an earlier place."""
    reached = 0
    while reached < len(things):
        start = data.draw(st.just(reached) | st.integers(0, reached))
        end = data.draw(st.integers(start + 1, len(things)))
        yield things[start:end]
        reached = max(reached, end)


def record(events, source_id="events"):
    return LogRecord(FORMAT, 1, source_id, ALPHA, 0, events)


def applied(batches):
    """Each batch goes to a new owner, who knows only what the last one stored."""
    users, stored, likes = Users(), b"", []
    for batch in batches:
        partition = Partition(stored, decode_checkpoint(stored) or Checkpoint("log", 1), 0)
        for offset, log_record in batch:
            likes += partition.apply(log_record, offset, 0, users)
        stored = partition.change(users).checkpoint
    return {user_id: user for user_id, user in users.users.items() if user}, likes


def one_by_one(events):
    return applied([[(offset, record([event]))] for offset, event in enumerate(events)])


@given(events(), st.data())
def test_any_batching_forwarding_and_replay_gives_the_same_users_and_likes(events, data):
    log = list(enumerate(record(run) for run in with_crashes(data, events)))
    assert applied(with_crashes(data, log)) == one_by_one(events)


@given(events())
def test_the_users_follow_the_formula(events):
    weights, seen = {}, defaultdict(set)
    for event in events:
        if event.event_id in seen[event.user_id]:
            continue
        seen[event.user_id] |= {event.event_id} - {None}
        own = weights.setdefault(event.user_id, {})
        if event.action is Action.FORGET:
            del weights[event.user_id]
        elif event.action is Action.UPDATE:
            own |= {key: ALPHA * weight for key, weight in own.items()}
            own[event.item_key] = own.get(event.item_key, 0) + event.beta

    users, _ = one_by_one(events)
    assert users.keys() == weights.keys()
    for user_id, user in users.items():
        found = dict(user.profile.met[["key", "weight"]].tolist())
        assert found == pytest.approx(weights[user_id], abs=1e-4)


def test_the_same_offsets_of_another_topic_are_no_replay():
    event = WeighedEvent(Action.UPDATE, "ann", 0, 0, item_key=7, beta=1)
    users, _ = applied([[(0, record([event], "old")), (1, record([event], "re-created"))]])
    assert users["ann"].profile.met["weight"] == pytest.approx([1 + ALPHA])
