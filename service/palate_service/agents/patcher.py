"""Patches to whole items. One worker applies them all, in order, so that none undoes another.

A patch sets fields to given values, so applying a run of them again gives the same item.
"""

from palate.patching import decode_patch, patched
from palate.records import InvalidRecord
from palate_service.agents.base import PalateAgent
from palate_service.client.inputs import ITEMS_END
from palate_service.stream.agent import Batch, FetchOptions
from palate_service.stream.compacted import is_correction, write_unless_overtaken
from palate_service.stream.records import Incoming, number_in_header
from palate_service.topics.dead_letters import Refusal

PATCHED = "patched"  # a header on an item that this agent wrote: the offset of its last patch


class Patcher(PalateAgent):
    fetch_options = FetchOptions(partition_bytes=64 << 10)  # the items are held whole meanwhile

    async def process(self, batch: Batch) -> None:
        if not (patches := list(batch.all_records())):
            return
        context, last = self.context, patches[-1].offset
        position, stored = await context.items.records({_item_id(patch) for patch in patches})
        values: dict[bytes, bytes] = {}
        refusals: list[Refusal] = []
        for patch in patches:
            record, key = stored.get(_item_id(patch)), patch.key or b""
            if record and record.value and not _supersedes(record, patch):
                try:
                    before = values.get(key, record.value)
                    values[key] = patched(
                        before, decode_patch(patch.value), context.settings.limits
                    )
                except InvalidRecord as error:
                    refusals.append((patch, error))

        def is_stale(record: Incoming) -> bool:
            """Written by this batch, or by a worker that froze before it."""
            return (number := number_in_header(record, PATCHED)) is not None and number <= last

        items, headers = (
            await context.cluster.topic(context.topics.items),
            [(PATCHED, b"%d" % last)],
        )
        await write_unless_overtaken(
            context.cluster, self.publisher, items, position, values, headers, is_stale
        )
        await self.dead_letters.send(refusals)


def _item_id(patch: Incoming) -> str:
    return (patch.key or b"").decode(errors="replace")


def _supersedes(record: Incoming, patch: Incoming) -> bool:
    """Whether someone replaced the whole item after the patch was sent."""
    is_palates_own = is_correction(record) or number_in_header(record, PATCHED) is not None
    end = number_in_header(patch, ITEMS_END)
    return not is_palates_own and end is not None and record.offset >= end
