"""The history, driven as the historian drives it, against a plain list of what was given."""

import tracemalloc
from dataclasses import dataclass, field
from itertools import product

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from palate.moderation.history import Entry, History, Selection, in_force
from palate.moderation.listing import SourceCount, sources
from palate.moderation.revision import MAX_OF_ONE, MAX_OF_USERS, Revision
from palate.moderation.strata import Stratum


@dataclass
class Topic:
    """A labels topic of (message id, what) records, with its history."""

    records: list = field(default_factory=list)
    history: History = field(default_factory=History)
    position: int = 0

    def label(self, message_id, label, user_id=None, import_id=None, **more):
        digest, serial = hash((message_id, label, user_id, import_id)), len(self.records)
        entry = Entry(serial, "m", message_id, (label,), user_id, import_id, serial, digest, **more)
        self.records.append(("label", entry.key, digest, entry))
        return entry

    def null(self, message_id):
        self.records.append(("null", f"m:{message_id}", None, len(self.records)))

    def correct(self, key, entry, undone=()):
        self.records.append(("correction", key, entry and entry.digest, undone))

    def step(self, size=1000, writes=1000):
        """Do a batch. With too few `writes`, fail after so many of them."""
        batch, revision = self.records[self.position :][:size], Revision(self.history)
        for kind, key, digest, detail in batch:
            if kind == "label":
                revision.label(replace(detail))
            elif kind == "null":
                revision.null(key, detail)
            else:
                revision.correction(key, digest, detail)
        steps = [(self.correct, *pair) for pair in revision.corrections()]
        steps += [(self.history.remove, e.model, e.serial) for e in revision.removed()]
        steps += [(self.history.put, replace(e, offset=e.serial)) for e in revision.added()]
        for write, *arguments in steps[:writes]:
            write(*arguments)
        self.position += len(batch) * (writes > len(steps))

    def settle(self):
        for _ in range(5):
            self.step(10**6, 10**6)
        assert self.position == len(self.records)
        return {key: digest for _, key, digest, _ in self.records}


MESSAGES = st.sampled_from("ab")
USERS = st.sampled_from([None, "ann", "bob"])
ACTIONS = st.one_of(
    st.tuples(st.just("label"), MESSAGES, USERS),
    st.tuples(st.just("null"), MESSAGES),
    st.tuples(st.just("undo"), USERS, MESSAGES),
    st.tuples(st.just("step"), st.integers(1, 4), st.integers(0, 5)),
)


@settings(max_examples=300)
@given(st.lists(ACTIONS, min_size=5, max_size=MAX_OF_ONE * 2))
def test_whatever_the_races_and_failures_the_topic_ends_with_the_labels_in_force(actions):
    topic, standing = Topic(), []
    for number, (action, *arguments) in enumerate(actions):
        if action == "label" and len(standing) < MAX_OF_ONE:
            standing.append(topic.label(arguments[0], str(number), arguments[1]))
        elif action == "null":
            topic.null(*arguments)
            standing = [entry for entry in standing if entry.message_id != arguments[0]]
        elif action == "step":
            topic.step(*arguments)
        elif action == "undo":  # from a history that may be behind, so it may restore the wrong one
            user_id, message_id = arguments
            for entry in topic.history.to_undo(
                Selection("m", None if user_id else message_id, user_id)
            ):
                rest = [other for other in topic.history.stack(entry.key) if other is not entry]
                topic.correct(entry.key, in_force(rest), [entry.serial])
                standing = [other for other in standing if other.serial != entry.serial]

    last = topic.settle()
    for message_id in "ab":
        own = [entry for entry in standing if entry.message_id == message_id]
        ranked = [entry for entry in own if entry.user_id is None] or own
        assert last.get(f"m:{message_id}") == (ranked[-1].digest if ranked else None)
    assert sorted(topic.history.of("m").entries) == [entry.serial for entry in standing]
    assert topic.history.of("m").sources.total() == len(standing)


def test_no_flood_pushes_a_moderators_or_another_users_label_out_of_the_history():
    topic = Topic()
    kept = [topic.label("a", "ham"), topic.label("b", "ham", "ann")]
    for number in range(3 * MAX_OF_USERS):
        topic.label("a", "spam", f"user-{number}")
        topic.label("b", f"spam-{number}", "eve")
    assert topic.settle()["m:a"] == kept[0].digest
    stacks = [topic.history.stack(entry.key) for entry in kept]
    assert [stack[0].serial for stack in stacks] == [0, 1]
    assert list(map(len, stacks)) == [1 + MAX_OF_USERS, 1 + MAX_OF_ONE]


def test_a_label_that_is_sent_twice_takes_one_undo_and_keeps_its_first_score():
    topic, before, after = Topic(), Stratum(("ham",), 6), Stratum(("spam",), 10)
    topic.label("a", "spam", predicted=before, reviewed=True)
    topic.settle()
    topic.label("a", "spam", predicted=after)
    topic.settle()
    [entry] = topic.history.stack("m:a")
    assert (entry.serial, entry.predicted, entry.reviewed) == (1, before, True)
    assert topic.history.of("m").outcomes == {(0, before, ("spam",), True): 1}


def test_a_refusal_erases_no_label_even_if_it_repeats_one():
    topic = Topic()
    first, second = topic.label("a", "ham"), topic.label("a", "spam")
    topic.settle()
    for refused, restored in ((second, []), (first, [second.serial])):
        revision = Revision(topic.history)
        revision.refusal("m:a", refused.digest)
        assert [entry.serial for _, entry in revision.corrections()] == restored
        assert not list(revision.removed())


def test_a_users_null_erases_only_that_users_earlier_labels():
    topic = Topic()
    moderators = topic.label("a", "ham")
    withdrawn = [topic.label("a", name, "ann").serial for name in ("spam", "rude")]
    topic.label("a", "spam", "bob")
    later = topic.label("a", "ham", "ann")
    topic.settle()
    revision = Revision(topic.history)
    revision.null("m:a", later.serial - 1, "ann")
    assert [entry.serial for entry in revision.removed()] == withdrawn
    assert [entry.serial for _, entry in revision.corrections()] == [moderators.serial]


def test_sources_count_replaced_labels_and_keep_no_trace_of_a_user_who_is_gone():
    topic = Topic()
    topic.label("a", "ham")
    topic.label("a", "spam", "ann")
    topic.label("b", "ham", "ann", "file")
    topic.label("c", "ham", "bob")
    topic.settle()
    found = sources(topic.history.of("m"), 1, ["bob"])
    assert found.ignored_users == ["bob"]
    assert (found.total, found.moderators) == (4, 1)
    assert found.users == [SourceCount("ann", 2, {"spam": 1, "ham": 1})]
    assert found.imports == [SourceCount("file", 1, {"ham": 1})]

    assert [entry.serial for entry in topic.history.given_by({"ann": 1, "bob": 3})] == [1, 3]
    topic.history.remove("m", 3)
    assert "bob" not in str(vars(topic.history.of("m")))


@pytest.mark.parametrize("user_id", [None, "ann"])
def test_pages_between_offsets_follow_changes(user_id):
    topic, selection = Topic(), Selection("m", user_id=user_id)
    for number in range(8):
        topic.label(str(number), "spam", ["ann", "bob"][number % 2])
    topic.settle()
    for removed in (4, 3, 0):
        topic.history.remove("m", removed)
        own = [e for e in topic.history.of("m").entries.values() if user_id in (None, e.user_id)]
        for after, before in product(range(-1, 9), repeat=2):
            page = [entry for entry in own if after < entry.offset < before]
            assert list(topic.history.select(selection, True, after, before)) == page
            assert list(topic.history.select(selection, False, after, before)) == page[::-1]


@pytest.mark.parametrize(("has_user", "most"), [(False, 500), (True, 700)])
def test_a_label_takes_no_more_memory_than_the_manual_says(has_user, most):
    history, now = History(), 1_800_000_000_000
    given = "an-import", now, 2**63, Stratum(("ham",), 10), False, 1000, 300
    stored = [
        msgspec.msgpack.encode(
            Entry(n, "default", f"{n:032}", ("spam",), f"user-{n}" if has_user else None, *given)
        )
        for n in range(5000)
    ]
    tracemalloc.start()
    for value in stored:
        history.put(msgspec.msgpack.decode(value, type=Entry))
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used / len(stored) < most
