import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.records import InvalidRecord
from palate.where.columns import Column
from palate.where.evaluation import Scope, matches
from palate.where.syntax import parse
from tests.unit.where.oracle import VALUES, random_condition

KINDS = {
    "number": [0, 1, 2.5, -3, True],
    "word": ["", "de", "den", "fr"],
    "words": [[], ["de"], ["de", "fr"]],
    "mixed": VALUES,
}


def random_record(rng):
    return {name: rng.choice(values) for name, values in KINDS.items() if rng.random() < 0.8}


def test_conditions_mean_what_they_do_in_python_as_records_change():
    rng = random.Random(0)
    records, columns = [], {name: Column() for name in KINDS}
    outcomes = set()
    for _ in range(1500):
        rows = sorted({rng.randrange(min(30, len(records) + 1)) for _ in range(2)})
        for row in rows:
            records[row : row + 1] = [random_record(rng)]
        for name, column in columns.items():
            column.put(np.array(rows, np.int32), [records[row].get(name) for row in rows])
        text, holds = random_condition(rng, list(KINDS))
        params, item = {"p": rng.choice(VALUES)}, random_record(rng)
        found = Scope(len(records), columns.get, params, item).test(parse(text)).tolist()
        assert found == [holds(record, params, item) for record in records], text
        outcomes.add(len(set(found)))
    assert outcomes == {1, 2}


@pytest.mark.parametrize(
    ("text", "place", "problem"),
    [
        ("price < __import__('os')", "character 9 ", "not allowed"),
        ("'é' in tags and tags[0]", "character 17 ", "not allowed"),
        ("  price ** 2 > 1", "character 3 ", "not allowed"),
        ("price.real > 1", "character 1 ", "not allowed"),
        ("brand is None", "character 1 ", "not allowed"),
        ("brand == f'{x}'", "character 10 ", "not allowed"),
        ("brand in [maker]", "character 10 ", "not allowed"),
        (f"price < {10**30}", "character 9 ", "not allowed"),
        ("'a' * 9 == brand", "character 1 ", "only on numbers"),
        ("price = 3", "character 7 ", "invalid syntax"),
        ("price <", "its end", "invalid syntax"),
        ("", "its end", "invalid syntax"),
        ("a > 1 # cheap\nand b", "character 7 ", "comments"),
        ("a or " * 400 + "a", "character 2001 ", "2,000 characters"),
        ("not " * 20 + "a", "character 81 ", "20 levels"),
        ("(" * 21 + "a" + ")" * 21, "character 21 ", "20 levels"),
        ("(" * 900 + "a" + ")" * 900, "character", "20 levels"),
        ("-" * 1999 + "a", "character", "20 levels"),
    ],
)
def test_a_refusal_points_at_the_place(text, place, problem):
    with pytest.raises(InvalidRecord, match=f"at {place}.*{problem}".replace(".*", r"[\s\S]*")):
        parse(text)


def test_a_condition_may_span_lines_and_reach_the_limits():
    records = [{"a": 1, "b": "#"}, {"a": 1}]
    assert matches(parse("\n  a > 0\n  and b == '#'\n"), records).tolist() == [True, False]
    assert matches(parse("not " * 19 + "b"), records).tolist() == [False, True]
    assert matches(parse("b or " * 399 + "b    "), records).tolist() == [True, False]


@given(st.text(" ab1.,'\"()[]<=-+*/#\\\n\0é\ud800") | st.text())
def test_any_text_is_a_condition_or_is_refused(text):
    try:
        condition = parse(text)
    except InvalidRecord as error:
        assert str(error).encode().startswith(b"`where`, at")
    else:
        assert matches(condition, [{"a": 1, "b": ["x"]}, {}]).shape == (2,)
