"""The forms of `redis_url`: one server, the seed nodes of a cluster, or Sentinels."""

from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

Address = tuple[str, int]
MIN_REDIS_VERSION = 7  # for scripts that a full server refuses whole

_DEFAULT_PORTS = {"redis": 6379, "rediss": 6379, "redis+sentinel": 26379, "rediss+sentinel": 26379}
_FORMS = (
    "redis_url must look like redis://[:password@]host:port/0, redis://host:port,host:port or "
    "redis+sentinel://host:port,host:port/name/0, with special characters in a password "
    "percent-encoded"
)


class RedisUrl(NamedTuple):
    shown: str  # without credentials or options
    seeds: list[Address]  # none for a Unix socket
    primary_name: str | None  # if the seeds are Sentinels
    options_url: str  # the login, database and options, as redis-py reads them

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls._parse(text)
        except (ValueError, KeyError):
            raise ValueError(_FORMS) from None  # urllib's message could quote the password

    @classmethod
    def _parse(cls, text: str) -> Self:
        scheme, separator, rest = text.strip().partition("://")
        scheme = scheme.lower()
        # urllib takes brackets for one IPv6 address, and would refuse a list of them.
        url = urlsplit("//" + rest.replace("[", "%5B").replace("]", "%5D"))
        # An "@" past the hosts means that a password holds an unescaped "/", "?" or "#".
        if not separator or "@" in url.path + url.query + url.fragment:
            raise ValueError
        login, at, hosts = url.netloc.rpartition("@")
        hosts, path, name = unquote(hosts), url.path, None
        shown = f"{scheme}://{hosts}{path}"
        if scheme == "unix":
            return cls(shown, [], None, text)

        seeds = [_address(host, _DEFAULT_PORTS[scheme]) for host in hosts.split(",")]
        if scheme.endswith("+sentinel"):
            name, _, database = path.removeprefix("/").partition("/")
            if not name or not (database or "0").isdecimal():
                raise ValueError
            name, path = unquote(name), f"/{database}"
        if "@" in hosts or ("," in hosts and not all(hosts.split(","))):
            raise ValueError
        options_url = f"{scheme.removesuffix('+sentinel')}://{login}{at}{path}?{url.query}"
        return cls(shown, seeds, name, options_url)


def _address(text: str, default_port: int) -> Address:
    url = urlsplit(f"//{text.strip()}")
    if url.port == 0:
        raise ValueError
    return url.hostname or "localhost", url.port or default_port
