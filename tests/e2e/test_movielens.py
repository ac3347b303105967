import pytest

from tests.harness.oracle import Oracle
from tests.harness.samples import json_lines

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("alpha", [0, 0.8, 1])
def test_every_last_list_matches_the_dense_formula(deployment, data, alpha):
    items, events = data / "recs/movielens/items.jsonl", data / "recs/movielens/events.jsonl"
    deployment.start_worker(wait=False, ranking="content", stop_words="none", alpha=alpha)
    deployment.run("import", "items", items)
    deployment.run("import", "events", events)
    status = deployment.settle(240)

    assert (status["users"], status["dead_letters"]) == (610, 0)
    assert Oracle(json_lines(items), alpha).faults(deployment.lists(), json_lines(events)) == {}
