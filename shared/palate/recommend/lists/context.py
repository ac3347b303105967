"""A request's `item_ids`, such as a page or a cart, as profiles to rank by."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from palate.recommend.keys import key_of
from palate.recommend.lists.selection import known_rows
from palate.recommend.lists.spec import ListSpec
from palate.recommend.profile import Profile
from palate.recommend.query import FIRST_TIER, Query
from palate.recommend.ranking import NO_ROW, Ranking
from palate.recommend.rules.context import SHARED_PLACES
from palate.recommend.users.betas import Betas
from palate.recommend.users.events import Action, WeighedEvent


def after_reading(
    profile: Profile, item_ids: Sequence[str], betas: Betas, now: float, alpha: float | None = None
) -> Profile:
    read = WeighedEvent(Action.UPDATE, "", beta=betas.beta_read, liked=True)
    for item_id in item_ids:
        read.item_key = key_of(item_id)
        profile = profile.after(read, betas.alpha if alpha is None else alpha, int(now))
    return profile


def with_context(user: Profile, spec: ListSpec, betas: Betas, now: float) -> Profile:
    """The context's items weigh alike. Only a personal list also draws on its user's."""
    first, rest = spec.item_ids[:1], spec.item_ids[1:]
    betas = _counting_reads(betas)
    with_first = after_reading(user if spec.is_personal else Profile(), first, betas, now)
    return after_reading(with_first, rest, betas, now, alpha=1.0)


def with_context_lists(ranking: Ranking, query: Query, betas: Betas, fewest: int) -> Query:
    """Add what each of the context's latest items would bring up alone. The query has one user.

    Nothing is added for a context of less than `fewest` items.
    """
    known = (item_id for item_id in query.spec.item_ids[::-1] if item_id in query.catalog)
    item_ids = [*dict.fromkeys(known)][:SHARED_PLACES]
    if len(item_ids) < fewest:
        return query
    betas = _counting_reads(betas)
    contexts = [after_reading(Profile(), [item_id], betas, query.now) for item_id in item_ids]
    users = [query.users[0]] * len(contexts)
    ranked = ranking.rank(replace(query, users=users, contexts=contexts, k=FIRST_TIER))
    is_own = ranked.because_rows == known_rows(query.catalog, item_ids)[:, None]
    lists = [rows[own & (rows != NO_ROW)] for rows, own in zip(ranked.rows, is_own, strict=True)]
    return replace(query, context_lists=lists, requested=np.concatenate(lists))


def _counting_reads(betas: Betas) -> Betas:
    """A context counts even on a site that gives reads no weight."""
    return betas if betas.beta_read > 0 else msgspec.structs.replace(betas, beta_read=1.0)
