"""What Palate's agents have in common."""

from collections.abc import Callable
from typing import TypeVar

from palate.records import InvalidRecord
from palate_service.client.sources import SourceReader
from palate_service.context import Context
from palate_service.process import in_background
from palate_service.stream.agent import Agent, Assignment, Batch
from palate_service.stream.cluster import Commit
from palate_service.stream.records import Incoming
from palate_service.topics import Subscription
from palate_service.topics.dead_letters import DeadLetters, Refusal

T = TypeVar("T")


class PalateAgent(Agent):
    def __init__(self, context: Context, subscription: Subscription) -> None:
        self.group, self.topic = subscription.group, subscription.topic
        self.context = context
        self.publisher = context.publisher()
        # With a publisher of its own, so that another topic's size limit cuts no dead letter.
        self.dead_letters = DeadLetters(
            context.publisher(), context.topics.dead_letters, context.metrics.dead_letters
        )


class InputAgent(PalateAgent):
    """Reads records from Palate's own topic or from a source."""

    def __init__(self, context: Context, subscription: Subscription) -> None:
        super().__init__(context, subscription)
        self.source = source = subscription.source
        servers = context.settings.servers
        self.reader = SourceReader(source, servers, context.decoder) if source else None
        self._first_topic_id: str | None = None
        self._first_partitions = 0  # how many the topic had when the group first read it

    async def take_over(self, assignment: Assignment) -> dict[int, int]:
        """A source's `start` holds only for the partitions that it had at first."""
        topic, starts, source = assignment.topic, assignment.resume_offsets(), self.source
        self._first_topic_id = self._first_topic_id or topic.id
        first_counts = [commit_fields(c)[0] for c in assignment.commits.values() if c.is_on(topic)]
        self._first_partitions = min(filter(None, first_counts), default=topic.partitions)
        unread = [n for n in starts if n < self._first_partitions and not assignment.commit(n)]
        if unread and source and source.start != "earliest" and topic.id == self._first_topic_id:
            offsets: list[int | None] = [None] * topic.partitions
            if (seconds := source.start_seconds) is not None:
                offsets = await self.context.cluster.offsets_at(topic, round(seconds * 1000))
            for number in unread:
                offset = offsets[number]
                starts[number] = assignment.ranges[number].end if offset is None else offset
        return starts

    def commit_for(self, partition: int, position: int) -> Commit:
        return Commit(position, str(self._first_partitions))

    async def read_each(
        self, batch: Batch, read: Callable[[Incoming], T | None]
    ) -> tuple[list[T], list[Refusal]]:
        """What `read` gives for each record that it does not ignore, and those that it refuses."""
        found: list[T] = []
        refusals: list[Refusal] = []

        def read_all() -> None:
            for record in batch.all_records():
                try:
                    if (result := read(record)) is not None:
                        found.append(result)
                except InvalidRecord as error:
                    refusals.append((record, error))

        if batch.records and self.reader and self.reader.may_block:
            await in_background(read_all)
        else:
            read_all()
        return found, refusals

    def translated_value(self, record: Incoming) -> bytes | None:
        """An event or a message, translated if its topic is a source. None if it is ignored."""
        if self.reader is None:
            return self.context.decoder.check_size(record.value)
        if (translated := self.reader.translate(record.value, record.headers)) is None:
            self.context.metrics.ignored.labels(record.topic).inc()
        return translated


def commit_fields(commit: Commit | None) -> tuple[int, int]:
    """In an input's commit, the topic's first number of partitions and then the agent's own number.

    Either is 0 if it is absent, as after a reset by Kafka's tools.
    """
    first, _, own = (commit.metadata if commit else "").partition(" ")
    return int(first) if first.isdecimal() else 0, int(own) if own.isdecimal() else 0
