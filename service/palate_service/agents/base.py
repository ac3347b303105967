"""What Palate's agents have in common."""

from palate.mapping import Translator
from palate_service.context import Context
from palate_service.stream.agent import Agent, Assignment
from palate_service.stream.cluster import Commit
from palate_service.stream.records import Incoming
from palate_service.topics import Subscription
from palate_service.topics.dead_letters import DeadLetters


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
    """Reads events or messages, from Palate's own topic or from a source."""

    def __init__(self, context: Context, subscription: Subscription) -> None:
        super().__init__(context, subscription)
        self._source = subscription.source
        self._translator = Translator(self._source) if self._source else None
        self._first_topic_id: str | None = None
        self._first_partitions = 0  # how many the topic had when the group first read it

    async def take_over(self, assignment: Assignment) -> dict[int, int]:
        """A source's `start` holds only for the partitions that it had at first."""
        topic, starts, source = assignment.topic, assignment.resume_offsets(), self._source
        self._first_topic_id = self._first_topic_id or topic.id
        noted = [
            c.metadata.partition(" ")[0] for c in assignment.commits.values() if c.is_on(topic)
        ]
        self._first_partitions = min(
            map(int, filter(str.isdecimal, noted)), default=topic.partitions
        )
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

    def translated_value(self, record: Incoming) -> bytes | None:
        """A record's value, translated if its topic is someone else's. None if it is ignored."""
        value = self.context.decoder.check_size(record.value)
        if self._translator is None:
            return value
        if (translated := self._translator.translate(value)) is None:
            self.context.metrics.ignored.labels(record.topic).inc()
        return translated
