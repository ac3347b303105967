"""Items and labels in from a source: translate each, and write it to Palate's own topic."""

from palate.records import Label
from palate_service.agents.base import InputAgent
from palate_service.client.inputs import Inputs, Keyed
from palate_service.stream.agent import Batch
from palate_service.stream.records import Incoming, written_at
from palate_service.topics.dead_letters import FIRST_WRITTEN

Change = tuple[Keyed, int]  # with its time on the source


class Forwarder(InputAgent):
    """A batch that is repeated writes each key's values in the same order, so it ends the same."""

    async def process(self, batch: Batch) -> None:
        assert self.source
        found, refusals = await self.read_each(batch, self._changes)
        changes = await self._without_forgotten([change for each in found for change in each])
        if changes:
            topic = await self.context.inputs.topic(getattr(self.context.topics, self.source.kind))
            # By this time, a `forget` that came after a label erases it.
            headers = ([(FIRST_WRITTEN, b"%d" % time)] for _, time in changes)
            outgoing = Inputs.partitioned(topic, (keyed for keyed, _ in changes), headers)
            await self.publisher.publish(topic.name, outgoing)
        await self.dead_letters.send(refusals)

    def _changes(self, record: Incoming) -> list[Change]:
        assert self.reader
        changes = self.reader.changes(record.key, record.value, record.headers)
        return [(keyed, written_at(record)) for keyed in changes]

    async def _without_forgotten(self, changes: list[Change]) -> list[Change]:
        authors = [x.user_id if isinstance(x, Label) else None for (_, x), _ in changes]
        if not any(authors):
            return changes
        partitions = await self.context.log.partitions()
        markers = await self.context.profiles.markers({*filter(None, authors)}, partitions)
        return [
            (keyed, time)
            for (keyed, time), author in zip(changes, authors, strict=True)
            if author not in markers or time > markers[author].time
        ]
