"""How every Kafka client connects, fails and closes."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, errors
from aiokafka.conn import collect_hosts, create_conn

from palate_service.errors import Outage, UserError
from palate_service.settings.schema import Servers
from palate_service.stream.header_names import tolerate_bad_header_names

TIMEOUT_SECONDS = 10.0
CLOSE_SECONDS = 2.0


class Connection:
    def __init__(self, servers: Servers) -> None:
        self._address = ",".join(servers.brokers)
        tls = _tls_context(servers)
        self.options: dict[str, Any] = {
            "bootstrap_servers": servers.brokers,
            "client_id": "palate",
            "security_protocol": ("SASL_" if servers.kafka_username else "")
            + ("SSL" if tls else "PLAINTEXT"),
            "ssl_context": tls,
            "sasl_mechanism": servers.kafka_sasl_mechanism,
            "sasl_plain_username": servers.kafka_username,
            "sasl_plain_password": servers.kafka_password,
            # Longer than a rebalance, which holds a request open.
            "request_timeout_ms": 20_000,
        }

    def consumer(self, **options: Any) -> AIOKafkaConsumer:
        tolerate_bad_header_names()
        return AIOKafkaConsumer(
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            **self.options,
            **options,
        )

    @asynccontextmanager
    async def attempt(self, purpose: str) -> AsyncIterator[None]:
        """Bound the time that Kafka may take, and turn its failures into an `Outage`."""
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                yield
        except UserError:
            raise
        except TimeoutError:
            raise Outage(
                f"Kafka at {self._address} did not {purpose} within {TIMEOUT_SECONDS:g} s."
            ) from None
        except (errors.KafkaConnectionError, errors.NodeNotReadyError, OSError, EOFError):
            raise Outage(await self._why_unreachable()) from None
        except (Exception, asyncio.CancelledError) as error:
            # When a connection or a rebalance breaks off, aiokafka can raise anything, even the
            # cancellation of one of its own tasks.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise Outage(f"Kafka would not {purpose}: {type(error).__name__}.") from error

    async def _why_unreachable(self) -> str:
        """aiokafka reports a refused login or certificate as a failure to connect."""
        options = self.options.copy()
        host, port, _ = collect_hosts(options.pop("bootstrap_servers"))[0]
        server = f"Kafka at {self._address}"
        with suppress(Exception):
            try:
                async with asyncio.timeout(CLOSE_SECONDS):
                    (await create_conn(host, port, **options)).close()
            except (errors.SaslAuthenticationFailed, errors.UnsupportedSaslMechanismError):
                return (
                    f"{server} refused the login. "
                    "Check kafka_username, kafka_password and kafka_sasl_mechanism."
                )
            except ssl.SSLCertVerificationError as error:
                return f"{server} is not trusted: {error.verify_message}. Check kafka_ca_file."
        return (
            f"Cannot reach {server}. Start it (`palate up` runs one), "
            "or check PALATE_KAFKA_URL and the TLS and SASL settings."
        )


async def next_records(consumer: AIOKafkaConsumer, wait_ms: int, most: int) -> dict[Any, list[Any]]:
    """Records by partition. Left to itself, a consumer whose fetching has died just looks idle."""
    if consumer._fetcher.error_future.done():
        raise errors.ConsumerStoppedError
    fetched: dict[Any, list[Any]] = await consumer.getmany(timeout_ms=wait_ms, max_records=most)
    return fetched


def hold_fetches(consumer: AIOKafkaConsumer) -> asyncio.Event:
    """Make the consumer ask Kafka for records only while the event is set.

    Left to itself it asks as soon as it has handed over a batch, so the next is a whole turn old.
    """
    wanted, ask = asyncio.Event(), consumer._fetcher._proc_fetch_request

    async def ask_when_wanted(*request: Any) -> Any:
        with suppress(asyncio.CancelledError):  # as the original does
            await wanted.wait()
            return await ask(*request)

    consumer._fetcher._proc_fetch_request = ask_when_wanted
    return wanted


async def close_consumer(consumer: AIOKafkaConsumer) -> None:
    """Leave the group if Kafka answers, and let go of everything either way."""
    await quietly(consumer.stop())
    for part in (consumer._fetcher, consumer._client):
        if part is not None:
            await quietly(part.close())
    for name in ("_coordination_task", "_heartbeat_task", "_commit_refresh_task"):
        if task := getattr(consumer._coordinator, name, None):
            task.cancel()


async def quietly(closing: Awaitable[object]) -> None:
    """Run a client's clean-up, which may hang or raise the error that broke the client."""
    task = asyncio.ensure_future(closing)
    await asyncio.wait([task], timeout=CLOSE_SECONDS)
    task.cancel()
    with suppress(asyncio.CancelledError, asyncio.InvalidStateError):
        task.exception()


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
