"""The part of `forget` that lies outside Redis: unlearning the labels that the user gave."""

from contextlib import suppress

from palate.records import InvalidRecord
from palate_service import event_log
from palate_service.agents.base import PalateAgent
from palate_service.event_log import HOLDS_FORGET, Action
from palate_service.stream.agent import UNHURRIED, Batch
from palate_service.stream.compacted import correct, is_correction
from palate_service.stream.records import Incoming, header


class Eraser(PalateAgent):
    pace = UNHURRIED

    async def process(self, batch: Batch) -> None:
        forgotten_at: dict[str, int] = {}
        for record in batch.all_records():
            if header(record, HOLDS_FORGET) is not None:
                with suppress(InvalidRecord):  # the recommender agent reports it
                    for entry in event_log.decode(record).entries:
                        if entry.action is Action.FORGET:
                            earlier = forgotten_at.get(entry.user_id, 0)
                            forgotten_at[entry.user_id] = max(earlier, entry.time)
        if forgotten_at:
            await self._erase_labels(forgotten_at)

    async def _erase_labels(self, forgotten_at: dict[str, int]) -> None:
        """Labels given after the `forget` stay, so that doing this twice loses nothing."""
        doomed: dict[bytes, None] = {}

        def see(record: Incoming) -> None:
            with suppress(InvalidRecord):
                key, label = self.context.decoder.keyed_label(record.key, record.value)
                user_id = label.user_id if label else None
                if user_id in forgotten_at and record.timestamp <= forgotten_at[user_id]:
                    doomed[key.encode()] = None
                # A label that the checker restored is as old as the one that it copies.
                elif not (user_id in forgotten_at and is_correction(record)):
                    doomed.pop(key.encode(), None)

        context = self.context
        await correct(context.cluster, self.publisher, context.topics.labels, see, lambda: doomed)
