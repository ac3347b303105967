"""Creating the topics that are missing, and refusing ones of the wrong shape."""

import asyncio

from palate_service.errors import UserError
from palate_service.stream.cluster import Cluster, NoSuchTopic, Topic
from palate_service.topics import TopicPlan, Topics

# Brokers learn of a new topic a moment after the controller does.
_PATIENCE = [0.02] * 10 + [0.2] * 25


async def provision(cluster: Cluster, topics: Topics) -> None:
    found = await asyncio.gather(*(_ensure(cluster, plan) for plan in topics.plans))
    partitions = {topic.name: topic.partitions for topic in found}
    for name in (topics.items, topics.labels):
        if partitions[name] != 1:
            raise UserError(
                f"{name} has {partitions[name]} partitions and must have one. Re-create it."
            )
    if partitions[topics.recommendations] < partitions[topics.log]:
        raise UserError(
            f"{topics.recommendations} needs at least as many partitions as {topics.log}. "
            f"Raise them to {partitions[topics.log]}."
        )


async def _ensure(cluster: Cluster, plan: TopicPlan) -> Topic:
    for attempt, pause in enumerate(_PATIENCE):
        try:
            return await cluster.topic(plan.name)
        except NoSuchTopic:
            if attempt == 0:
                await cluster.create(plan)
            await asyncio.sleep(pause)
    raise NoSuchTopic(plan.name)
