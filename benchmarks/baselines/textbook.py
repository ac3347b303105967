"""The textbook worker: `textbook.py ITEM_COUNT`.

For each event, a stock Faust agent gets a sparse term profile from Redis, updates and sets it,
scores the catalog with one scipy product, picks the top k with `argpartition` and sends the list.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable

import faust
import numpy as np
import orjson
from numpy.typing import NDArray
from redis import Redis
from redis.asyncio import Redis as AsyncRedis
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import workload
from benchmarks.baselines.stock_app import PREFIX, run
from palate.recommend.users.betas import Betas
from palate.records import Event
from palate.text.stop_words import BUILT_IN

K = 10
WEIGHING = Betas()


class Textbook:
    def __init__(self, item_count: int) -> None:
        texts = [workload.text_of(item) for item in workload.items(item_count)]
        vectorizer = TfidfVectorizer(stop_words=sorted(BUILT_IN["english"]), dtype=np.float32)
        self.vectors = csr_array(vectorizer.fit_transform(texts))
        self.by_term = self.vectors.T.tocsr()

    def updated(self, stored: bytes | None, row: int, beta: float) -> tuple[csr_array, NDArray]:
        profile, met = self._unpacked(stored)
        return WEIGHING.alpha * profile + beta * self.vectors[row : row + 1], np.append(met, row)

    def top(self, profile: csr_array, met: NDArray) -> list[dict[str, object]]:
        scores = profile.data @ self.by_term[profile.indices]
        scores /= np.linalg.norm(profile.data) or 1
        scores[met] = 0
        best = np.argpartition(scores, -K)[-K:]
        best = best[np.argsort(-scores[best])].tolist()
        return [{"item_id": str(i), "score": float(scores[i])} for i in best if scores[i] > 1e-6]

    def seed(self, redis: Redis, prefix: str, history: Iterable[Event]) -> None:
        """Store the users' history directly, since this worker would take an hour over it."""
        by_user = defaultdict(list)
        for event in history:
            by_user[event.user_id].append((int(event.item_id), WEIGHING.beta(event)))
        with redis.pipeline(transaction=False) as pipeline:
            for user_id, pairs in by_user.items():
                met, betas = map(np.array, zip(*pairs, strict=True))
                weights = betas * WEIGHING.alpha ** np.arange(len(met))[::-1]
                profile = csr_array(weights[None]) @ self.vectors[met]
                profile.sort_indices()
                pipeline.set(f"{prefix}:{user_id}", packed(profile, met))
            pipeline.execute()

    def _unpacked(self, stored: bytes | None) -> tuple[csr_array, NDArray]:
        words = np.frombuffer(stored or bytes(4), np.int32)
        size = words[0]
        terms, values = words[1 : 1 + size], words[1 + size : 1 + 2 * size].view(np.float32)
        ends = np.array([0, size], np.int32)
        return csr_array((values, terms, ends), (1, self.vectors.shape[1])), words[1 + 2 * size :]


def packed(profile: csr_array, met: NDArray) -> bytes:
    values = profile.data.astype(np.float32).view(np.int32)
    return np.concatenate([[profile.nnz], profile.indices, values, met], dtype=np.int32).tobytes()


def add_agents(app: faust.App) -> None:
    model = Textbook(int(sys.argv[1]))
    redis = AsyncRedis.from_url(os.environ["PALATE_REDIS_URL"])
    lists = app.topic(f"{PREFIX}.recommendations")

    @app.agent(app.topic(f"{PREFIX}.events"))
    async def recommend(stream: faust.Stream[bytes]) -> None:
        async for value in stream:
            event = Event(**orjson.loads(value))
            key = f"{PREFIX}:{event.user_id}"
            stored = await redis.get(key)
            profile, met = model.updated(stored, int(event.item_id), WEIGHING.beta(event))
            await redis.set(key, packed(profile, met))
            found = {"user_id": event.user_id, "items": model.top(profile, met)}
            await lists.send(key=event.user_id.encode(), value=orjson.dumps(found))


if __name__ == "__main__":
    run(add_agents)
