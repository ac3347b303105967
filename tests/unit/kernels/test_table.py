import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from palate.kernels.table import ABSENT, look_up_all, new_table, put_all, remove_all, with_room

# These collide, and run over the table's end.
KEYS = [high * 1024 + low for high in range(-3, 3) for low in (-2, -1, 0, 1)]


@given(st.lists(st.tuples(st.sampled_from(KEYS), st.none() | st.integers(0, 99)), min_size=20))
def test_a_table_behaves_as_a_dictionary(changes):
    table, expected = new_table(), {}
    for key, value in changes:
        if value is None:
            expected.pop(key, None)
            remove_all(table, np.array([key]))
        else:
            expected[key] = value
            table = with_room(table, len(expected))
            put_all(table, np.array([key]), np.array([value], np.int32))
        assert look_up_all(table, np.array(KEYS)).tolist() == [
            expected.get(k, ABSENT) for k in KEYS
        ]
