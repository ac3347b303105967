"""Patches to whole items. One worker applies them all, in order, so that none undoes another.

Each item that it writes names the last patch in it, so a batch that comes again changes nothing.
"""

from palate.inputs.patching import decode_patch, patched
from palate.records import InvalidRecord
from palate_service.agents.base import PalateAgent
from palate_service.client.inputs import ITEMS_END
from palate_service.stream.agent import Batch, FetchOptions
from palate_service.stream.compacted import is_correction, write_unless_overtaken
from palate_service.stream.records import Incoming, header, number_in_header
from palate_service.topics.dead_letters import Refusal

PATCHED = "patched"  # a header on an item that this agent wrote: the offset of its last patch
PATCHES_ID = "patches-id"  # and the id of the topic which that offset is in


class Patcher(PalateAgent):
    fetch_options = FetchOptions(partition_bytes=64 << 10)  # the items are held whole meanwhile

    async def process(self, batch: Batch) -> None:
        if not (patches := list(batch.all_records())):
            return
        context, last, topic_id = self.context, patches[-1].offset, batch.topic.id.encode()

        def last_patch_in(record: Incoming) -> int | None:
            is_known = header(record, PATCHES_ID) == topic_id
            return number_in_header(record, PATCHED) if is_known else None

        def is_stale(record: Incoming) -> bool:
            """Written by this batch, or by a worker that froze before it."""
            return (offset := last_patch_in(record)) is not None and offset <= last

        position, stored = await context.items.records({_item_id(patch) for patch in patches})
        values: dict[bytes, bytes] = {}
        refusals: list[Refusal] = []
        for patch in patches:
            record, key = stored.get(_item_id(patch)), patch.key or b""
            if not (record and record.value) or _supersedes(record, patch):
                continue
            if (applied := last_patch_in(record)) is None or applied < patch.offset:
                before, limits = values.get(key, record.value), context.settings.limits
                try:
                    values[key] = patched(before, decode_patch(patch.value), limits)
                except InvalidRecord as error:
                    refusals.append((patch, error))

        await self.dead_letters.send(refusals)  # first, as a repeat would not find them again
        items = await context.cluster.topic(context.topics.items)
        headers = [(PATCHED, b"%d" % last), (PATCHES_ID, topic_id)]
        await write_unless_overtaken(
            context.cluster, self.publisher, items, position, values, headers, is_stale
        )


def _item_id(patch: Incoming) -> str:
    return (patch.key or b"").decode(errors="replace")


def _supersedes(record: Incoming, patch: Incoming) -> bool:
    """Whether someone replaced the whole item after the patch was sent."""
    is_palates_own = is_correction(record) or number_in_header(record, PATCHED) is not None
    end = number_in_header(patch, ITEMS_END)
    return not is_palates_own and end is not None and record.offset >= end
