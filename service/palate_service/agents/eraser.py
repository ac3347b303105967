"""The part of `forget` that follows the profile's erasure: the user's labels, and Redis's files."""

import asyncio

from palate_service.agents.base import PalateAgent
from palate_service.errors import Outage
from palate_service.store.leases import REWRITE_REDIS_FILES
from palate_service.store.profiles import decode_checkpoint
from palate_service.stream.agent import BACKGROUND, Batch
from palate_service.stream.records import header
from palate_service.topics import event_log

POLL_SECONDS = 0.05
WAIT_SECONDS = 60


class Eraser(PalateAgent):
    fetch_options = BACKGROUND

    async def process(self, batch: Batch) -> None:
        records = [r for r in batch.all_records() if header(r, event_log.ERASES) is not None]
        if not records:
            return
        await self._until_applied(batch.topic.id, {r.partition: r.offset for r in records})
        forgotten_at: dict[str, int] = {}
        for record in records:
            for event in event_log.decode_or_empty(record).events:
                if event.action in event_log.FORGETS:
                    earlier = forgotten_at.get(event.user_id, 0)
                    forgotten_at[event.user_id] = max(event.time, earlier)
        # A `forget` that was a repeat has left the marker at the time of the first.
        markers = await self.context.profiles.markers(forgotten_at, batch.topic.partitions)
        forgotten_at |= {user_id: marker.time for user_id, marker in markers.items()}
        if forgotten_at:
            await self._erase_labels(forgotten_at)
        await self.context.schedule.request(REWRITE_REDIS_FILES)

    async def _until_applied(self, log_id: str, offsets: dict[int, int]) -> None:
        """Wait for the recommender agent, which may be on another worker."""
        for _ in range(round(WAIT_SECONDS / POLL_SECONDS)):
            stored = await self.context.profiles.checkpoints(offsets)
            checkpoints = {
                number: decode_checkpoint(checkpoint) for number, checkpoint in stored.items()
            }
            if all(
                checkpoint
                and checkpoint.log_id == log_id
                and checkpoint.offset > max(offsets[n], checkpoint.heal_until - 1)
                for n, checkpoint in checkpoints.items()
            ):
                return
            await asyncio.sleep(POLL_SECONDS)
        raise Outage("Labels cannot be erased until Redis has caught up with the event log.")

    async def _erase_labels(self, forgotten_at: dict[str, int]) -> None:
        """Labels given after the `forget` stay, so that doing this twice loses nothing."""
        replica = self.context.label_history
        history = await replica.current()
        if given := history.given_by(forgotten_at):
            await replica.undo(self.publisher, given)
            await replica.current()  # the `forget` is acknowledged only once the history is erased
