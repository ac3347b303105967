"""Events in: validate each, weigh it, and forward it to the log partition that owns its user."""

from palate.recommend.keys import key_of
from palate.recommend.weighing import FORGET
from palate.records import Event, InvalidRecord
from palate_service import event_log
from palate_service.agents.base import PalateAgent
from palate_service.dead_letters import Refusal
from palate_service.event_log import Action, Entry
from palate_service.stream.agent import Batch, Pace
from palate_service.stream.records import Incoming


class Intake(PalateAgent):
    # Small fetches keep a backlog's partitions abreast, and so its events roughly in time order.
    # Replays are told by topic id, so the id is checked often.
    pace = Pace(partition_bytes=32 << 10, topic_check_seconds=0.05, least_turn_seconds=0.003)

    async def process(self, batch: Batch) -> None:
        entries: list[Entry] = []
        refusals: list[Refusal] = []
        for record in batch.all_records():
            try:
                if (value := self.in_contract_form(record)) is not None:
                    entries.append(self._entry(self.context.decoder.event(value), record))
            except InvalidRecord as error:
                refusals.append((record, str(error)))

        alpha = self.context.settings.weighing.alpha
        oldest = min((records[0].timestamp for records in batch.records.values()), default=0)
        log = self.context.log
        await event_log.append(self.publisher, log, entries, batch.topic.id, alpha, oldest)
        await self.dead_letters.send(refusals)
        self.context.metrics.events.inc(len(entries))

    def _entry(self, event: Event, record: Incoming) -> Entry:
        weighing = self.context.settings.weighing
        entry = Entry(Action.NOTE, event.user_id, record.partition, record.offset)
        entry.event_id, entry.filters = event.event_id, event.filters
        beta = weighing.beta(event)
        if beta is not None and event.item_id is not None:
            entry.action, entry.item_key = Action.UPDATE, key_of(event.item_id)
            entry.beta, entry.liked = beta, weighing.liked(event)
        elif event.type == FORGET:
            entry.action, entry.time = Action.FORGET, record.timestamp
        return entry
