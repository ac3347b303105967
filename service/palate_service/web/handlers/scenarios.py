"""Storing, reading and deleting scenarios."""

from msgspec import Struct

from palate.recommend.lists.scenarios import Scenario, StoredScenario, check_scenario_name
from palate_service.client.scenarios import ShownScenario, shown, write_scenarios
from palate_service.web.backend import Backend
from palate_service.web.schemas import Accepted, Request


class OneScenario(Request, frozen=True):
    name: str


class ScenarioList(Struct):
    scenarios: list[ShownScenario]


async def list_scenarios(backend: Backend, _: Request) -> ScenarioList:
    """Every scenario."""
    return ScenarioList([shown(stored) for stored in backend.scenarios().all().values()])


async def get_scenario(backend: Backend, request: OneScenario) -> ShownScenario:
    """One scenario."""
    return shown(backend.scenario(request.name))


async def put_scenario(
    backend: Backend, request: OneScenario, body: ShownScenario
) -> ShownScenario:
    """Create or replace a scenario."""
    name = check_scenario_name(request.name)
    scenario = Scenario(**{key: getattr(body, key) for key in Scenario.__struct_fields__})
    await backend.recommender()  # which refuses while the catalog is loading
    backend.context.check_scenario(scenario)
    return shown((await _write(backend, name, scenario)) or backend.scenario(name))


async def delete_scenario(backend: Backend, request: OneScenario) -> Accepted:
    """Delete a scenario, and withdraw its published lists. `default` goes back to the settings."""
    await _write(backend, request.name, None)
    return Accepted(1)


async def _write(backend: Backend, name: str, scenario: Scenario | None) -> StoredScenario | None:
    """This worker has the change when it returns, and the others within a second."""
    scenarios, follower = backend.scenarios(), backend.context.scenario_replica.follower
    async with backend.scenario_lock:
        await follower.catch_up()
        if scenario is None:
            backend.scenario(name)
        changed = await write_scenarios(backend.context, scenarios, {name: scenario})
        await follower.catch_up()
    return changed.get(name)
