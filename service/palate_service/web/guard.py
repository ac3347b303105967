"""Who may ask: on which address, from which page and with what token."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from palate_service.errors import UserError
from palate_service.settings.schema import Http
from palate_service.web.schemas import HttpError, Role

Headers = Mapping[str, str]

# Who may use a route besides the admin, who may use them all.
APP: tuple[Role, ...] = ("app",)
MODERATOR: tuple[Role, ...] = ("moderator",)

PROTECTIVE_HEADERS = {
    # Trusted types make the browser refuse any attempt to turn text into markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Server": "Palate",
}


def address_to_bind(http: Http) -> str:
    if not http.http_token and not _is_loopback(http.http_host):
        raise UserError(
            f"http_host is {http.http_host!r}, which other machines could reach. Set "
            "PALATE_HTTP_TOKEN to a secret of 16 characters or more, or serve on 127.0.0.1."
        )
    # The name has two addresses, and port 0 would give each a different port.
    return "127.0.0.1" if http.http_host.lower() == "localhost" else http.http_host


class Guard:
    def __init__(self, http: Http) -> None:
        tokens: dict[Role, str | None] = {
            "admin": http.http_token,
            "app": http.http_app_token,
            "moderator": http.http_moderator_token,
        }
        self._tokens = {role: _as_bytes(token) for role, token in tokens.items() if token}

    def role_of(self, headers: Headers) -> Role | None:
        """With no token set, everyone is the admin."""
        if not self._tokens:
            return "admin"
        scheme, _, given = headers.get("Authorization", "").partition(" ")
        for role, token in self._tokens.items():
            if scheme.lower() == "bearer" and compare_digest(_as_bytes(given.strip()), token):
                return role
        return None

    def check_token(self, headers: Headers, roles: Collection[Role] = ()) -> None:
        role = self.role_of(headers)
        if role is None:
            raise HttpError(401, "Send this worker's http_token as `Authorization: Bearer TOKEN`.")
        if role != "admin" and role not in roles:
            allowed = " or ".join(["http_token", *(f"http_{name}_token" for name in roles)])
            raise HttpError(403, f"This route needs {allowed}, and that is http_{role}_token.")

    def check_host(self, headers: Headers) -> None:
        """Any site can point its own name at 127.0.0.1, and so become the same origin."""
        if not self._tokens and not _names_loopback(headers.get("Host", "localhost")):
            raise HttpError(
                403, "Address this worker as localhost or 127.0.0.1, or set http_token."
            )

    def check_origin(self, headers: Headers) -> None:
        """Browsers say where a request comes from. Other clients send neither header."""
        if site := headers.get("Sec-Fetch-Site"):
            is_own = site in ("same-origin", "none")
        else:
            host = headers.get("Host")
            is_own = headers.get("Origin") in (None, f"http://{host}", f"https://{host}")
        if not is_own:
            raise HttpError(
                403, "Pages from other origins may not use this API; their servers may."
            )


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


@lru_cache(maxsize=16)
def _names_loopback(authority: str) -> bool:
    try:
        return _is_loopback(urlsplit(f"//{authority}").hostname or "")
    except ValueError:
        return False


def _is_loopback(host: str) -> bool:
    """No name is looked up, since the answer could change."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
