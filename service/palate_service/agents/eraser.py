"""The part of `forget` that follows the profile's erasure: the user's labels, and Redis's files."""

import asyncio

import msgspec
from msgspec import Struct

from palate.records import InvalidRecord
from palate_service.agents.base import PalateAgent
from palate_service.errors import Outage
from palate_service.store.leases import REWRITE_REDIS_FILES
from palate_service.store.profiles import decode_checkpoint
from palate_service.stream.agent import BACKGROUND, Batch
from palate_service.stream.compacted import correct, is_correction
from palate_service.stream.records import Incoming, header
from palate_service.topics import event_log
from palate_service.topics.dead_letters import first_written_at

POLL_SECONDS = 0.05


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
                    forgotten_at[event.user_id] = max(
                        event.time, forgotten_at.get(event.user_id, 0)
                    )
        # A `forget` that was a repeat has left the marker at the time of the first.
        markers = await self.context.profiles.markers(forgotten_at, batch.topic.partitions)
        forgotten_at |= {user_id: marker.time for user_id, marker in markers.items()}
        if forgotten_at:
            await self._erase_labels(forgotten_at)
        await self.context.schedule.request(REWRITE_REDIS_FILES)

    async def _until_applied(self, log_id: str, offsets: dict[int, int]) -> None:
        """Wait for the recommender agent, which may be on another worker."""
        for _ in range(round(60 / POLL_SECONDS)):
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
        erased: dict[bytes, None] = {}
        has_label: set[bytes] = set()

        def visit(record: Incoming) -> None:
            key, user_id = record.key or b"", _label_author(record)
            precedes_forget = (
                user_id in forgotten_at and first_written_at(record) <= forgotten_at[user_id]
            )
            try:
                _, label = self.context.decoder.keyed_label(key, record.value)
            except InvalidRecord:
                # A refused label stays on the topic too, unless the checker restores a good one.
                if key and precedes_forget and key not in has_label:
                    erased[key] = None
                return
            (has_label.add if label else has_label.discard)(key)
            if precedes_forget:
                erased[key] = None
            # A label that the checker restored is as old as the one that it copies.
            elif not (user_id in forgotten_at and is_correction(record)):
                erased.pop(key, None)

        context = self.context
        await correct(context.cluster, self.publisher, context.topics.labels, visit, lambda: erased)


class _Authored(Struct):
    user_id: str | int = ""


def _label_author(record: Incoming) -> str:
    """The user who gave a label, whether or not it is valid."""
    try:
        return str(msgspec.json.decode(record.value or b"{}", type=_Authored).user_id)
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        return ""
