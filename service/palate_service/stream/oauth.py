"""SASL OAUTHBEARER for both Kafka clients: access tokens by OAuth 2's client credentials grant."""

import asyncio
import ssl
from time import time
from typing import Annotated
from urllib.parse import quote_plus

import aiohttp
import msgspec
from aiokafka.abc import AbstractTokenProvider
from msgspec import Meta, Struct

from palate_service.errors import Outage, UserError
from palate_service.settings.schema import Servers

TIMEOUT_SECONDS = 5.0
RETRY_SECONDS = 1.0
LIBRDKAFKA_SECONDS = 2.0  # how long it keeps a token before it asks for the current one


class _Grant(Struct):
    access_token: Annotated[str, Meta(pattern=r"^[\w.~+/-]+=*$")]
    expires_in: float = 60


class TokenProvider(AbstractTokenProvider):
    """Shares one token among all connections, and renews it in the background at half its life."""

    def __init__(self, servers: Servers) -> None:
        self.current = ""
        self._servers, self._failure = servers, ""
        self._renew_at = self._expires_at = 0.0
        self._renewal: asyncio.Task[None] | None = None
        try:
            self._tls = ssl.create_default_context(cafile=servers.kafka_token_ca_file)
        except OSError as error:
            raise UserError(f"Cannot load kafka_token_ca_file as PEM: {error}") from None

    @property
    def outage(self) -> Outage | None:
        """Why there is no token that is still good, if the token server is the cause."""
        if not self._failure or time() < self._expires_at:
            return None
        return Outage(
            f"{self._servers.kafka_token_url} gave no token for Kafka ({self._failure}). "
            "Check that it is up, kafka_username, kafka_password and the kafka_token settings."
        )

    async def token(self) -> str:
        if time() >= self._renew_at and (not self._renewal or self._renewal.done()):
            self._renewal = asyncio.create_task(self._renew())
        # Connections that are open may well outlive a token, so a failing server is not waited for.
        if self._renewal and time() >= self._expires_at and not self._failure:
            await asyncio.shield(self._renewal)
        if self.outage:
            raise ConnectionError(self._failure)  # aiokafka tries again only after such an error
        return self.current

    def extensions(self) -> dict[str, str]:
        return self._servers.kafka_sasl_extensions

    def for_librdkafka(self, config: str | None) -> tuple[str, float, str, dict[str, str]]:
        """Its `oauth_cb`. It must not block, since closing a client waits for it."""
        principal = str(self._servers.kafka_username)
        return self.current, time() + LIBRDKAFKA_SECONDS, principal, self.extensions()

    async def _renew(self) -> None:
        asked_at = time()
        try:
            grant = await self._request()
        except (aiohttp.ClientError, msgspec.MsgspecError, TimeoutError) as error:
            # Only the kind of failure is shown, as its text may quote the server's answer.
            status = getattr(error, "status", None)
            self._failure = f"status {status}" if status else type(error).__name__
            self._renew_at = time() + RETRY_SECONDS
        else:
            self.current, self._failure = grant.access_token, ""
            self._renew_at = asked_at + grant.expires_in / 2
            self._expires_at = asked_at + grant.expires_in

    async def _request(self) -> _Grant:
        servers, timeout = self._servers, aiohttp.ClientTimeout(TIMEOUT_SECONDS)
        # RFC 6749, section 2.3.1: the id and the secret are each form-encoded first.
        client, secret = str(servers.kafka_username), str(servers.kafka_password)
        login = aiohttp.encode_basic_auth(quote_plus(client), quote_plus(secret))
        form = {"grant_type": "client_credentials", "scope": servers.kafka_token_scope}
        async with aiohttp.ClientSession(timeout=timeout, trust_env=True) as session:
            response = await session.post(
                str(servers.kafka_token_url),
                data={name: value for name, value in form.items() if value},
                headers={"Authorization": login},
                ssl=self._tls,
                raise_for_status=True,
            )
            # Some servers quote `expires_in`.
            return msgspec.json.decode(await response.read(), type=_Grant, strict=False)
