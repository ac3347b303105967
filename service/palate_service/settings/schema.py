"""Every setting. The groups are for the code: users see one flat namespace."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from palate.classify.options import TaggerOptions
from palate.inputs.decoding import Limits
from palate.inputs.sources import Source
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.users.betas import MAX_MET_ITEMS, Betas
from palate.records import Filters
from palate_service.settings.redis_url import RedisUrl

SECRETS = {
    "kafka_password",
    "schema_registry_password",
    "http_token",
    "http_app_token",
    "http_moderator_token",
}

Token = Annotated[str, Meta(min_length=16)]
WebUrl = Annotated[str, Meta(pattern=r"^https?://\S+$")]


class Servers(Struct, frozen=True, kw_only=True):
    kafka_url: Annotated[
        str, Meta(description="Kafka brokers, as `host:port` separated by commas")
    ] = "localhost:9092"
    kafka_tls: Annotated[bool, Meta(description="Connect to Kafka over TLS")] = False
    kafka_ca_file: Annotated[
        str | None, Meta(description="Certificates to trust instead of the system's; implies TLS")
    ] = None
    kafka_cert_file: Annotated[
        str | None, Meta(description="Client certificate and key in one PEM file; implies TLS")
    ] = None
    kafka_sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"],
        Meta(description="How to log in, if there is a user name"),
    ] = "PLAIN"
    kafka_username: Annotated[str | None, Meta(description="SASL user, or OAuth client id")] = None
    kafka_password: Annotated[str | None, Meta(description="SASL password, or OAuth secret")] = None
    kafka_token_url: Annotated[WebUrl | None, Meta(description="OAuth token endpoint")] = None
    kafka_token_scope: Annotated[str | None, Meta(description="OAuth scope to ask for")] = None
    kafka_token_ca_file: Annotated[
        str | None, Meta(description="Certificates to trust for the token endpoint")
    ] = None
    kafka_sasl_extensions: Annotated[
        dict[
            Annotated[str, Meta(pattern=r"^[A-Za-z]+$")],
            Annotated[str, Meta(pattern=r"^[\w.:/-]+$")],
        ],
        Meta(description="Sent to Kafka with a token, as `logicalCluster=lkc-1`"),
    ] = {}
    schema_registry_url: Annotated[
        WebUrl | None, Meta(description="Schema Registry, for sources that are not plain JSON")
    ] = None
    schema_registry_username: Annotated[str | None, Meta(description="The registry's user")] = None
    schema_registry_password: Annotated[str | None, Meta(description="That user's password")] = None
    schema_registry_ca_file: Annotated[
        str | None, Meta(description="Certificates to trust for the registry")
    ] = None
    redis_url: Annotated[
        str,
        Meta(description="Redis or Valkey: one server, some nodes of a cluster, or Sentinels"),
    ] = "redis://localhost:6379/0"

    def __post_init__(self) -> None:
        for broker in self.brokers:
            host, _, port = broker.rpartition(":")
            if not host or not port.isdecimal() or int(port) > 65535 or set(host) & set("/@"):
                raise ValueError("kafka_url must be host:port, or several separated by commas")
        if (self.kafka_username is None) != (self.kafka_password is None):
            raise ValueError("kafka_username and kafka_password must be set together")
        is_oauth = self.kafka_sasl_mechanism == "OAUTHBEARER"
        if is_oauth != bool(self.kafka_token_url) or (is_oauth and not self.kafka_username):
            raise ValueError(
                'kafka_sasl_mechanism = "OAUTHBEARER" and kafka_token_url must be set together, '
                "with the client's id and secret as kafka_username and kafka_password"
            )
        if "@" in f"{self.kafka_token_url}{self.schema_registry_url}":
            raise ValueError("kafka_token_url and schema_registry_url cannot hold a password")
        RedisUrl.parse(self.redis_url)

    @property
    def brokers(self) -> list[str]:
        return [broker.strip().removeprefix("kafka://") for broker in self.kafka_url.split(",")]

    @property
    def redis_address(self) -> str:
        """`redis_url` without its credentials, fit to be shown."""
        return RedisUrl.parse(self.redis_url).shown


class Http(Struct, frozen=True, kw_only=True):
    http_host: Annotated[
        str, Meta(description="Address to serve on; any but loopback needs `http_token`")
    ] = "127.0.0.1"
    http_port: Annotated[
        int, Meta(ge=0, le=65535, description="Port to serve on; 0 picks a free one")
    ] = 6066
    http_token: Annotated[
        Token | None, Meta(description="Bearer token that the API requires; it can do everything")
    ] = None
    http_app_token: Annotated[
        Token | None, Meta(description="A token that can only get lists and tags, and send events")
    ] = None
    http_moderator_token: Annotated[
        Token | None, Meta(description="A token that can only moderate")
    ] = None

    def __post_init__(self) -> None:
        limited = [token for token in (self.http_app_token, self.http_moderator_token) if token]
        if limited and not self.http_token:
            raise ValueError("http_app_token and http_moderator_token need http_token to be set")
        if len({self.http_token, *limited}) <= len(limited):
            raise ValueError("http_token, http_app_token and http_moderator_token must all differ")


class Settings(Struct, frozen=True, kw_only=True):
    servers: Servers = field(default_factory=Servers)
    prefix: Annotated[
        str,
        Meta(
            pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$(?!\n)",
            description="Starts every topic, group and Redis key",
        ),
    ] = "palate"
    partitions: Annotated[
        int, Meta(ge=1, le=1000, description="Partitions of the topics that Palate creates")
    ] = 12
    replicas: Annotated[
        Annotated[int, Meta(ge=1, le=100)] | None,
        Meta(description="Replicas of the topics that Palate creates; by default up to three"),
    ] = None
    topic_config: Annotated[
        dict[str, str | int],
        Meta(description="Kafka settings for those topics, as `min.insync.replicas=2`"),
    ] = {}
    log_retention_days: Annotated[
        float, Meta(gt=0, le=36500, description="Retention of the event log, when it is created")
    ] = 365
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        Meta(description="How much a worker logs; `debug` adds the cause of every outage"),
    ] = "info"
    http: Http = field(default_factory=Http)

    ranking: Annotated[Literal["blend", "content"], Meta(description="How lists are ranked")] = (
        "blend"
    )
    top_k: Annotated[int, Meta(ge=1, le=1000, description="Items in a list")] = 10
    betas: Betas = field(default_factory=Betas)
    content: ContentOptions = field(default_factory=ContentOptions)
    blend: BlendOptions = field(default_factory=BlendOptions)
    filters: Filters = field(default_factory=Filters)
    user_ttl_days: Annotated[
        Annotated[float, Meta(gt=0, le=36500)] | None,
        Meta(description="Erase users who have been idle this long"),
    ] = None
    refresh_rate: Annotated[
        float, Meta(gt=0, description="Most outdated lists that a worker refreshes in a second")
    ] = 20_000

    tagging: TaggerOptions = field(default_factory=TaggerOptions)
    review: Annotated[
        bool, Meta(description="Publish unsure messages, with their text, for labelling")
    ] = False
    review_sample: Annotated[
        float, Meta(ge=0, le=1, description="Share of sure messages also sent for review")
    ] = 0.01

    limits: Limits = field(default_factory=Limits)
    max_met_items: Annotated[
        int, Meta(ge=1, description="Met items that a profile remembers, at least")
    ] = MAX_MET_ITEMS

    sources: Annotated[
        tuple[Source, ...], Meta(description="Existing topics to read, as `[[sources]]` tables")
    ] = ()

    def __post_init__(self) -> None:
        topics = [source.topic for source in self.sources]
        if len(set(topics)) < len(topics):
            raise ValueError("two sources name the same topic")
        if not self.servers.schema_registry_url and any(s.format != "json" for s in self.sources):
            raise ValueError("a source whose format is not json needs schema_registry_url")
        if own := self.topic_config.keys() & {"cleanup.policy", "retention.ms"}:
            raise ValueError(
                f"topic_config is for every topic, and each needs its own {min(own)}: "
                "set log_retention_days, or use Kafka's tools"
            )
