"""The connection settings for each Kafka client, and which of their failures are outages.

aiokafka reads and writes records, as it does so on the event loop and expands a fetch one batch at
a time. confluent-kafka describes, creates and configures topics.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from aiokafka import errors

from palate_service.errors import Outage, UserError
from palate_service.settings.schema import Servers

if TYPE_CHECKING:
    from palate_service.stream.oauth import TokenProvider

TIMEOUT_SECONDS = 10.0


class Connection:
    def __init__(self, servers: Servers) -> None:
        self.address = ",".join(servers.brokers)
        tls = _tls_context(servers)
        protocol = ("SASL_" if servers.kafka_username else "") + ("SSL" if tls else "PLAINTEXT")
        self.aiokafka_options: dict[str, Any] = {
            "client_id": "palate",
            "security_protocol": protocol,
            "ssl_context": tls,
            "sasl_mechanism": servers.kafka_sasl_mechanism,
            "sasl_plain_username": servers.kafka_username,
            "sasl_plain_password": servers.kafka_password,
            "request_timeout_ms": 20_000,  # longer than a rebalance, which holds a request open
            "metadata_max_age_ms": 5000,  # a frozen broker never says that it has lost a partition
        }
        trusted = ssl.get_default_verify_paths()  # so that both clients trust the same ones
        options: dict[str, Any] = {
            "bootstrap.servers": self.address,
            "client.id": "palate",
            "security.protocol": protocol,
            "ssl.ca.location": servers.kafka_ca_file or trusted.cafile or trusted.capath,
            "ssl.certificate.location": servers.kafka_cert_file,
            "ssl.key.location": servers.kafka_cert_file,
            "sasl.mechanism": servers.kafka_sasl_mechanism,
            "sasl.username": servers.kafka_username,
            "sasl.password": servers.kafka_password,
            "allow.auto.create.topics": False,
            "enable.sparse.connections": False,  # try all brokers at once, as one may be silent
            "reconnect.backoff.max.ms": 500,
            "topic.metadata.refresh.interval.ms": 5000,
            "log_level": 0,
        }
        self._tokens: TokenProvider | None = None
        if servers.kafka_token_url:
            from palate_service.stream import oauth  # only now, as aiohttp is slow to load

            self._tokens = oauth.TokenProvider(servers)
            self.aiokafka_options["sasl_oauth_token_provider"] = self._tokens
            options["oauth_cb"] = self._tokens.for_librdkafka
        self.confluent_options: dict[str, Any] = {k: v for k, v in options.items() if v is not None}

    async def renew_token(self) -> None:
        """Call it before each use of confluent-kafka, which cannot wait for a token itself."""
        if self._tokens:
            with suppress(ConnectionError):
                await self._tokens.token()
            if not self._tokens.current:
                raise self.login_failed()

    def unreachable(self) -> Outage:
        if self._tokens and (outage := self._tokens.outage):
            return outage
        return Outage(
            f"Cannot reach Kafka at {self.address}. Start it (`palate up` runs one), "
            "or check PALATE_KAFKA_URL and the TLS and SASL settings."
        )

    def login_failed(self) -> Outage:
        refused = f"Kafka at {self.address} refused the login. Check"
        if self._tokens:
            advice = "that it accepts the token's issuer and audience, and kafka_sasl_extensions"
            return self._tokens.outage or Outage(f"{refused} {advice}.")
        return Outage(f"{refused} kafka_username, kafka_password and kafka_sasl_mechanism.")

    def too_slow(self, purpose: str) -> Outage:
        return Outage(f"Kafka at {self.address} did not {purpose} within {TIMEOUT_SECONDS:g} s.")

    @asynccontextmanager
    async def attempt(self, purpose: str) -> AsyncIterator[None]:
        """Limit the time of some aiokafka calls, and turn Kafka's failures into an `Outage`.

        Any other exception is a bug, and passes through.
        """
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                yield
        except TimeoutError as error:
            raise self.too_slow(purpose) from error
        except (errors.KafkaConnectionError, errors.NodeNotReadyError, OSError, EOFError) as error:
            raise self.unreachable() from error
        except (errors.KafkaError, errors.ConsumerStoppedError, asyncio.CancelledError) as error:
            # When a connection breaks off, aiokafka can raise the cancellation of its own task.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise Outage(f"Kafka would not {purpose}: {type(error).__name__}.") from error


def _tls_context(servers: Servers) -> ssl.SSLContext | None:
    if not (servers.kafka_tls or servers.kafka_ca_file or servers.kafka_cert_file):
        return None
    try:
        context = ssl.create_default_context(cafile=servers.kafka_ca_file)
        if servers.kafka_cert_file:
            context.load_cert_chain(servers.kafka_cert_file)
    except OSError as error:
        raise UserError(f"Cannot load kafka_ca_file or kafka_cert_file as PEM: {error}") from None
    return context
