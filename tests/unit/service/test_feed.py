"""The feed's own logic: what it commits, when it takes over afresh, and when it is healthy.

The group is scripted here, so that each ordering is certain. The fault tests use real Kafka.
"""

import asyncio
from types import SimpleNamespace

import pytest

from palate_service.errors import Outage
from palate_service.monitoring import health
from palate_service.monitoring.metrics import Metrics
from palate_service.stream import feed as feeds
from palate_service.stream.agent import Agent, FetchOptions
from palate_service.stream.cluster import Commit, OffsetRange, Topic
from palate_service.stream.membership import MembershipLost

END = 4


class Group:
    """The cluster and the membership in one: a single partition, fetched a record at a time."""

    def __init__(self):
        self.topic_now, self.committed = Topic("t", "first", 1), {}
        self.joins = self.generation = 0
        self.failures = {"fetch": [], "topic": []}
        self.reader = SimpleNamespace(positions={})
        self.reader.seek = self.reader.positions.update

    async def join(self, cluster, agent, on_revoked):
        self.joins += 1
        self.topic, self.revoke = self.topic_now, on_revoked
        return self

    async def describe(self, name):
        if self.failures["topic"]:
            raise self.failures["topic"].pop()
        return self.topic_now

    async def commits(self, group, topic):
        return dict(self.committed)

    async def offset_ranges(self, topic):
        return [OffsetRange(0, END)]

    async def partitions(self):
        return [0]

    async def fetch(self):
        if self.failures["fetch"]:
            raise self.failures["fetch"].pop()
        offset = self.reader.positions[0]
        self.reader.positions[0] = min(END, offset + 1)
        return {0: [offset]} if offset < END else {}

    async def commit(self, commits):
        self.committed = {n: c._replace(topic_id=self.topic.id) for n, c in commits.items()}

    async def leave(self):
        pass

    def lag(self, offsets):
        return END - offsets[0]


class Recorder(Agent):
    group = topic = "t"
    fetch_options = FetchOptions(topic_check_seconds=-1)

    def __init__(self):
        self.seen, self.failures = [], {}

    async def process(self, batch):
        for offset in batch.all_records():
            if failure := self.failures.pop(offset, None):
                raise failure
            self.seen.append(offset)

    def commit_for(self, partition, position):
        return Commit(position, f"saw {len(self.seen)}")


@pytest.fixture
def rig(monkeypatch):
    group, agent, state = Group(), Recorder(), health.Health()
    monkeypatch.setattr(feeds, "Membership", group)
    monkeypatch.setattr(feeds, "COMMIT_SECONDS", -1)
    monkeypatch.setattr(health, "RETRY_SECONDS", 0)
    cluster = SimpleNamespace(
        topic=group.describe, commits=group.commits, offset_ranges=group.offset_ranges
    )
    feed = feeds.Feed(agent, cluster, state, Metrics().lag.labels("t"))

    async def steps(count):
        for _ in range(count):
            await feed.process(await feed.next_batch())

    with asyncio.Runner() as runner:
        yield SimpleNamespace(
            group=group,
            agent=agent,
            health=state,
            feed=feed,
            run=runner.run,
            step=lambda count=1: runner.run(steps(count)),
        )


def test_a_batch_is_committed_only_once_it_is_processed(rig):
    batch = rig.run(rig.feed.next_batch())
    assert rig.group.committed[0].offset == 0
    rig.run(rig.feed.process(batch))
    assert rig.group.committed == {0: Commit(1, "saw 1", "first")}


def test_nothing_is_committed_until_held_output_is_delivered(rig):
    async def fail():
        raise Outage("down")

    batch = rig.run(rig.feed.next_batch())
    rig.agent.before_commit = fail
    rig.run(rig.feed.process(batch))
    assert (rig.group.committed[0].offset, rig.health.problems) == (0, ["down"])


def test_after_an_outage_the_batch_comes_again_with_no_rebalance(rig):
    rig.agent.failures[1] = Outage("down")
    rig.step(2)
    assert (rig.group.committed[0].offset, rig.health.problems) == (1, ["down"])
    rig.step(3)
    assert (rig.agent.seen, rig.group.joins, rig.health.problems) == ([0, 1, 2, 3], 1, [])


def test_it_is_unhealthy_until_it_gets_past_the_record_that_failed(rig, monkeypatch):
    rig.step()
    monkeypatch.setattr(feeds, "COMMIT_SECONDS", float("inf"))
    rig.agent.failures[3] = Outage("refused")
    rig.step(3)
    for _ in range(2):  # the uncommitted records before it come again, and succeed
        rig.step()
        assert rig.health.problems == ["refused"]
    rig.step()
    assert (rig.agent.seen, rig.health.problems) == ([0, 1, 2, 1, 2, 3], [])


def test_a_bug_is_raised_and_commits_nothing(rig):
    rig.agent.failures[0] = KeyError()
    with pytest.raises(KeyError):
        rig.step()
    rig.run(rig.feed.finish())
    assert rig.group.committed[0].offset == 0


@pytest.mark.parametrize(
    ("call", "failure", "joins"),
    [("topic", Outage("slow"), 1), ("fetch", MembershipLost("dead"), 2)],
)
def test_it_leaves_the_group_only_if_its_consumer_has_failed(rig, caplog, call, failure, joins):
    caplog.set_level("DEBUG", "palate")
    rig.step()
    rig.group.failures[call].append(failure)
    rig.step(3)
    assert (rig.agent.seen, rig.group.joins) == ([0, 1, 2, 3], joins)
    assert caplog.messages.count("t failed.") == 1


def test_a_re_created_topic_is_read_from_its_beginning(rig):
    rig.step(2)
    rig.group.topic_now = Topic("t", "second", 1)
    rig.step(2)
    assert rig.agent.seen == [0, 1, 0, 1]
    assert rig.group.committed[0].topic_id == "second"


def test_a_rebalance_commits_what_is_done_and_starts_from_the_groups_commit(rig, monkeypatch):
    monkeypatch.setattr(feeds, "COMMIT_SECONDS", float("inf"))
    rig.step()
    rig.run(rig.group.revoke())
    assert rig.group.committed[0].offset == 1
    rig.group.committed, rig.group.generation = {0: Commit(3)}, 1  # another worker's progress
    rig.step()
    assert rig.agent.seen == [0, 3]
