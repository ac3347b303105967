"""A report, read from the stored totals."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import asdict

from palate.kernels.arrays import Floats
from palate.recommend.lists.list_ids import ScenarioName
from palate.recommend.lists.scenarios import StoredScenario
from palate.recommend.ranking import REASON_KINDS
from palate.reports import totals
from palate.reports.attribution import APART_ROWS, NO_LIST_ID, UNKNOWN_LIST_ID, Arm, RowKey
from palate.reports.days import MAX_DAYS
from palate.reports.experiments import Metric, Verdict, judge
from palate.reports.totals import COLUMNS, ArmTotals, Column, DayTotals, Fields, LastSeen
from palate.times import DAY_SECONDS, iso_time

DEFAULT_DAYS = 30


class ReportRequest(Struct, frozen=True):
    scenario: Annotated[ScenarioName | None, Meta(description="Only this one")] = None
    days: Annotated[
        int, Meta(ge=1, le=MAX_DAYS, description="How many UTC days, today included")
    ] = DEFAULT_DAYS
    by: Annotated[Literal["day"] | None, Meta(description="Split the rows")] = None
    metric: Annotated[Metric, Meta(description="What decides experiments")] = "clicks"


class Counts(Struct):
    impressions: Annotated[int, Meta(description="Lists shown")]
    clicks: int
    purchases: int
    revenue: float


class ReportRow(Struct, gc=False):
    """What came of the lists of one scenario and variant."""

    scenario: str
    variant: str | None
    day: Annotated[str | None, Meta(description="Null in a total")]
    users: int
    impressions: Annotated[int, Meta(description="Lists shown")]
    clicks: int
    purchases: int
    revenue: float
    click_through: Annotated[float | None, Meta(description="Clicks for each list shown")]
    conversion: Annotated[float | None, Meta(description="Purchases for each list shown")]
    revenue_per_user: float | None
    items_shown: Annotated[int, Meta(description="Distinct items")]
    coverage: Annotated[float | None, Meta(description="Those, as a share of today's catalog")]
    clicks_by_position: Annotated[
        list[int], Meta(description="From position 1. The 20th holds every lower one too")
    ]
    clicks_by_reason: dict[str, int]


class Change(Struct):
    scenario: str
    revision: int
    changed_at: str


class Experiment(Verdict):
    """All that came of a scenario's variants since it last changed, whatever `days` is."""

    scenario: str
    revision: int
    started_at: str


class Report(Struct):
    first_day: str
    last_day: str
    rows: list[ReportRow]
    unknown_list_id: Counts
    no_list_id: Counts
    changes: list[Change]
    experiments: list[Experiment]


class ReportBuilder:
    """Read `day_fields` from the store for `add_day`, and then `other_fields` for `report`."""

    def __init__(
        self, request: ReportRequest, scenarios: Iterable[StoredScenario], today: int, items: int
    ) -> None:
        """`items` is the size of the catalog."""
        self._request, self._items = request, items
        self._days = range(today - request.days + 1, today + 1)
        wanted = [s for s in scenarios if request.scenario in (None, s.name)]
        self._scenarios = sorted(wanted, key=lambda stored: stored.name)
        self._places: dict[RowKey, int] = {row: at for at, row in enumerate(APART_ROWS)}
        self._sums: Floats = np.zeros((len(self._places), COLUMNS))
        self._rows: list[ReportRow] = []

    @property
    def day_fields(self) -> dict[int, bytes]:
        return {day: totals.day_field(day) for day in self._days}

    def add_day(self, day: int, value: bytes | None) -> None:
        stored, only = totals.load(value, DayTotals), self._request.scenario
        kept = [
            at for at, row in enumerate(stored.rows) if only in (None, row[0]) or row in APART_ROWS
        ]
        rows, counts = [stored.rows[at] for at in kept], stored.counts[kept]
        places = [self._places.setdefault(row, len(self._places)) for row in rows]
        if more := len(self._places) - len(self._sums):
            self._sums = np.vstack([self._sums, np.zeros((more, COLUMNS))])
        self._sums[places] += counts
        if self._request.by:
            self._rows += self._report_rows(rows, counts, _date(day))

    @property
    def other_fields(self) -> list[bytes]:
        arms = [arm for stored in self._scenarios for arm in _arms(stored).values()]
        return [*map(totals.row_field, self._places), *map(totals.arm_field, arms)]

    def report(self, stored: Fields) -> Report:
        first, rows = self._days[0], self._rows
        if not self._request.by:
            for row, at in self._places.items():
                seen = totals.load(stored[totals.row_field(row)], LastSeen)
                for column, counts in ((Column.USERS, seen.users), (Column.ITEMS, seen.items)):
                    self._sums[at, column] = sum(n for day, n in counts.items() if day >= first)
            rows = list(self._report_rows(list(self._places), self._sums, None))
        return Report(
            first_day=_date(first),
            last_day=_date(self._days[-1]),
            rows=sorted(rows, key=lambda row: (row.scenario, row.variant or "")),
            unknown_list_id=self._apart(UNKNOWN_LIST_ID),
            no_list_id=self._apart(NO_LIST_ID),
            changes=[
                Change(scenario.name, change.revision, iso_time(change.changed_at))
                for scenario in self._scenarios
                for change in scenario.history
                if change.changed_at >= first * DAY_SECONDS
            ],
            experiments=[self._experiment(s, stored) for s in self._scenarios if len(_arms(s)) > 1],
        )

    def _report_rows(
        self, rows: Sequence[RowKey], counts: Floats, day: str | None
    ) -> Iterator[ReportRow]:
        revenues = counts[:, Column.REVENUE].round(6).tolist()
        whole = counts.clip(0, 2**62).astype(np.int64).tolist()
        for (scenario, variant), revenue, row in zip(rows, revenues, whole, strict=True):
            impressions, clicks, purchases, _, users, items = row[: Column.BY_POSITION]
            by_position = row[Column.BY_POSITION : Column.BY_REASON]
            while by_position and not by_position[-1]:
                by_position.pop()
            if (scenario, variant) not in APART_ROWS:
                yield ReportRow(
                    scenario=scenario,
                    variant=variant,
                    day=day,
                    users=users,
                    impressions=impressions,
                    clicks=clicks,
                    purchases=purchases,
                    revenue=revenue,
                    click_through=_ratio(clicks, impressions),
                    conversion=_ratio(purchases, impressions),
                    revenue_per_user=_ratio(revenue, users),
                    items_shown=items,
                    coverage=_ratio(min(items, self._items), self._items),
                    clicks_by_position=by_position,
                    clicks_by_reason=dict(zip(REASON_KINDS, row[Column.BY_REASON :], strict=False)),
                )

    def _apart(self, arm: Arm) -> Counts:
        shown, clicks, purchases, revenue = self._sums[self._places[arm.row], : Column.USERS]
        return Counts(int(shown), int(clicks), int(purchases), round(float(revenue), 6))

    def _experiment(self, scenario: StoredScenario, stored: Fields) -> Experiment:
        arms, shares = _arms(scenario), scenario.scenario.shares
        found = {
            n: totals.load(stored[totals.arm_field(arm)], ArmTotals) for n, arm in arms.items()
        }
        verdict = judge({name: shares[name] for name in arms}, found, self._request.metric)
        return Experiment(
            **asdict(verdict),
            scenario=scenario.name,
            revision=scenario.revision,
            started_at=iso_time(scenario.changed_at),
        )


def _arms(stored: StoredScenario) -> Mapping[str, Arm]:
    """Of the variants that are not paused."""
    shares = stored.scenario.shares
    return {name: Arm(stored.name, stored.revision, name) for name in shares if shares[name]}


def _ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 6) if whole else None


def _date(day: int) -> str:
    return iso_time(day * DAY_SECONDS).partition("T")[0]
