"""What an agent is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from palate_service.stream.cluster import Span, Topic
from palate_service.stream.records import Incoming
from palate_service.topics import Subscription


@dataclass
class Claim:
    """A partition that this worker owns for now."""

    span: Span  # as it was when claimed
    position: int  # the next offset to be read
    acknowledged: int  # everything below is done, and will not be given to an agent again
    note: str = ""  # kept with the acknowledgement, for the partition's next owner
    held: bool = False  # while set, nothing more is acknowledged


class Batch(NamedTuple):
    """One fetch. A quiet topic gives an empty batch now and then."""

    topic: Topic
    claims: dict[int, Claim]
    records: dict[int, list[Incoming]]
    is_takeover: bool = False

    @property
    def shows_health(self) -> bool:
        """Whether getting through it does. An empty one may come just before one that fails."""
        return all(
            not claim.held and (self.records or claim.position >= claim.span.end)
            for claim in self.claims.values()
        )

    def all_records(self) -> Iterator[Incoming]:
        for records in self.records.values():
            yield from records


class Pace(NamedTuple):
    """How an agent wants its topic fetched."""

    partition_bytes: int = 256 << 10
    batch_bytes: int = 50 << 20
    least_bytes: int = 1
    wait_ms: int = 200
    topic_check_seconds: float = 1.0
    # A turn costs a millisecond however small, so under a steady trickle a few larger are better.
    least_turn_seconds: float = 0.0


# For work that nobody is waiting on: a few large fetches cost less than many small ones.
UNHURRIED = Pace(partition_bytes=1 << 20, least_bytes=4 << 20, wait_ms=300)


class Agent(ABC):
    """A batch is acknowledged once `process` returns.

    If it raises `Outage`, the partitions are taken over afresh from their last acknowledgement.
    So every record is processed at least once.
    """

    subscription: Subscription
    pace = Pace()

    async def take_over(self, batch: Batch) -> None:  # noqa: B027
        """Prepare for newly claimed partitions. It may move their positions."""

    @abstractmethod
    async def process(self, batch: Batch) -> None: ...
