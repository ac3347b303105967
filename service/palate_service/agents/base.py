"""What Palate's agents have in common."""

from palate.mapping import Translator
from palate_service.context import Context
from palate_service.dead_letters import DeadLetters
from palate_service.stream.agent import Agent
from palate_service.stream.records import Incoming
from palate_service.topics import Subscription


class PalateAgent(Agent):
    def __init__(self, context: Context, subscription: Subscription) -> None:
        self.subscription = subscription
        self.context = context
        self.publisher = context.publisher()
        # With a publisher of its own, so that another topic's size limit cuts no dead letter.
        self.dead_letters = DeadLetters(
            context.publisher(), context.topics.dead_letters, context.metrics
        )
        self._translator = Translator(subscription.source) if subscription.source else None

    def in_contract_form(self, record: Incoming) -> bytes | None:
        """A record's value, translated if its topic is someone else's. None if it is ignored."""
        value = self.context.decoder.check_size(record.value)
        if self._translator is None:
            return value
        if (translated := self._translator.translate(value)) is None:
            self.context.metrics.ignored.labels(record.topic).inc()
        return translated
