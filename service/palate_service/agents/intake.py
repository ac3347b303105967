"""Events in: validate each, weigh it, and forward it to the log partition that owns its user."""

from palate.recommend.users.events import Action, WeighedEvent, weigh
from palate_service.agents.base import InputAgent, commit_fields
from palate_service.client.inputs import source_ends
from palate_service.stream.agent import Assignment, Batch, FetchOptions
from palate_service.stream.cluster import Commit
from palate_service.stream.records import Incoming, header, written_at
from palate_service.topics.dead_letters import FIRST_WRITTEN, first_written_at
from palate_service.topics.id_changes import refuse_if_older_records_remain


class Intake(InputAgent):
    # Small fetches keep a backlog's partitions abreast, and so its events roughly in time order.
    # Deduplication rests on the topic's id, so the id is checked often.
    # A worker with few partitions joins fetches, or each log record would hold an event or two.
    fetch_options = FetchOptions(
        32 << 10, topic_check_seconds=0.05, min_interval_seconds=0.003, backlog_bytes=256 << 10
    )
    _last_times: dict[int, int]  # by partition, Kafka's time on the last event that was forwarded

    async def take_over(self, assignment: Assignment) -> dict[int, int]:
        topic, commits = assignment.topic, assignment.commits
        under_old_id = {n: _last_time(c) for n, c in commits.items() if not c.is_on(topic)}
        await refuse_if_older_records_remain(self.context.cluster, self.group, topic, under_old_id)
        self._last_times = {n: _last_time(assignment.commit(n)) for n in assignment.ranges}
        return await super().take_over(assignment)

    def commit_for(self, partition: int, position: int) -> Commit:
        metadata = super().commit_for(partition, position).metadata
        return Commit(position, f"{metadata} {self._last_times[partition]}")

    async def process(self, batch: Batch) -> None:
        events, refusals = await self.read_each(batch, self._weighed)
        alpha = self.context.settings.betas.alpha
        oldest = min((records[0].timestamp for records in batch.records.values()), default=0)
        await self.context.log.append(self.publisher, events, batch.topic.id, alpha, oldest)
        await self.dead_letters.send(refusals)
        self._last_times |= {n: written_at(records[-1]) for n, records in batch.records.items()}
        self.context.metrics.events.inc(len(events))

    def _weighed(self, record: Incoming) -> WeighedEvent | None:
        if (value := self.translated_value(record)) is None:
            return None
        event, betas = self.context.decoder.event(value), self.context.settings.betas
        weighed = weigh(event, betas, record.partition, record.offset, written_at(record))
        if record.headers:
            if header(record, FIRST_WRITTEN):
                weighed.time, weighed.is_resent = first_written_at(record), True
            if weighed.action is Action.FORGET:
                weighed.source_ends = source_ends(record)
        return weighed


def _last_time(commit: Commit | None) -> int:
    return commit_fields(commit)[1]
