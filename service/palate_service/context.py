"""What a worker's agents and HTTP API share. This is where the parts are wired together."""

from palate.inputs.decoding import RecordDecoder
from palate.recommend.content import ContentRanking
from palate.recommend.lists.scenarios import Scenario, Scenarios, StoredScenario
from palate.recommend.recommender import Recommender
from palate_service.awaited import AwaitedUsers
from palate_service.client import Client
from palate_service.live_quality import LiveQuality
from palate_service.monitoring.health import Health
from palate_service.monitoring.metrics import Metrics
from palate_service.replicas.blend import BlendReplica
from palate_service.replicas.catalog import CatalogReplica
from palate_service.replicas.history import HistoryReplica
from palate_service.replicas.list_topics import ListTopics
from palate_service.replicas.models import ModelsReplica
from palate_service.replicas.review import ReviewReplica
from palate_service.replicas.table import TableReplica
from palate_service.settings.schema import Settings
from palate_service.store.tag_counts import TagCountStore
from palate_service.stream.cluster import Cluster
from palate_service.stream.follower import Replica


class Context(Client):
    """Building one connects to nothing."""

    def __init__(self, settings: Settings, cluster: Cluster | None = None) -> None:
        super().__init__(settings, cluster)
        self.health = Health()
        self.metrics = Metrics()
        self.awaited = AwaitedUsers()
        ignored = self.metrics.ignored_fields
        self.decoder = RecordDecoder(settings.limits, lambda field: ignored.labels(field).inc())

        self.items = CatalogReplica(settings, self.cluster, self.health, self.topics.items)
        self.models = ModelsReplica(settings, self.cluster, self.health, self.topics)
        self.label_history = HistoryReplica(self.cluster, self.health, self.topics)
        self.review = ReviewReplica(
            self.cluster,
            self.health,
            self.topics.review,
            settings.review_sample,
            self.label_history.history,
        )
        tag_counts = TagCountStore(self.redis, settings.prefix)
        self.quality = LiveQuality(tag_counts, self.label_history, self.metrics)
        self.scenario_replica = TableReplica(
            self.cluster, self.health, self.topics.scenarios, StoredScenario
        )
        self.scenarios = Scenarios(self.scenario_replica.values)
        self.blend_replica = (
            BlendReplica(self, self.health, self.items) if settings.ranking == "blend" else None
        )
        catalog = self.items.catalog
        self.metrics.filter_lookups = catalog.mask_lookups
        self.metrics.ready.set_function(lambda: not self.problems)
        ranking = self.blend_replica.blend if self.blend_replica else ContentRanking(catalog)
        self.recommender = Recommender(catalog, ranking, settings.betas)
        self.list_topics = ListTopics(self, self.scenario_replica, self.check_rankings)

    @property
    def replicas(self) -> list[Replica]:
        blend = [self.blend_replica] if self.blend_replica else []
        tagging = [self.models.settings, self.models, self.label_history, self.review]
        return [self.items, *tagging, self.scenario_replica, *blend]

    @property
    def problems(self) -> list[str]:
        """Why the worker is not ready. Empty when it is."""
        loading = [
            f"Reading {r.follower.name}." for r in self.replicas if not r.follower.ready.is_set()
        ]
        return self.health.problems or loading

    @property
    def embedding_warnings(self) -> list[str]:
        """HTTP and `import` refuse an embedding of another size, but the topic takes it."""
        embeddings = self.items.catalog.embeddings
        if not embeddings.mismatched:
            return []
        return [
            f"Most embeddings have {embeddings.size} numbers. Items whose embedding is ignored "
            f"for having another size: {embeddings.mismatched:,}."
        ]

    def check_rankings(self, scenario: Scenario) -> None:
        """`InvalidRecord` if it needs the blend, and this worker has none."""
        for keys in scenario.with_variants:
            source, ranking = keys.source or scenario.source, keys.ranking or scenario.ranking
            self.recommender.ranking_for(source, ranking)

    def check_scenario(self, scenario: Scenario) -> None:
        """Also its names, unless the items are yet to come."""
        self.check_rankings(scenario)
        if len(self.items.catalog):
            for keys in scenario.with_variants:
                self.recommender.check_names(keys)

    async def ready_to_rank(self) -> None:
        await self.items.fit_for_ranking()
        await self.scenario_replica.follower.ready.wait()
        for stored, is_published, _ in list(self.list_topics.targets.values()):
            for keys in stored.scenario.with_variants if is_published else ():
                await self.items.build_columns(keys.names)
        if self.blend_replica:
            await self.blend_replica.follower.ready.wait()

    def warm_up(self) -> None:
        """Compile or load every kernel. On a fresh install this takes a while."""
        self.recommender.warm_up()
        self.models.tagger.warm_up()
        if self.blend_replica:
            self.blend_replica.blend.warm_up()
