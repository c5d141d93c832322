"""Arrow tables in the order of their keys."""

from itertools import groupby

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from fsarchive.tables import keyed

texts = st.text("a-/é\U0010f080", max_size=2)
keys = st.lists(st.tuples(texts, texts), max_size=30)


def table(keys, chunk):
    rows = {
        "parent": [key[0] for key in keys],
        "name": [key[1] for key in keys],
        "both": list(map(repr, keys)),
    }
    whole = pa.table(rows, pa.schema(dict.fromkeys(rows, pa.string())))
    return pa.Table.from_batches(whole.to_batches(chunk), whole.schema)


@settings(max_examples=200)
@given(
    keys,
    st.sampled_from(["rows", "folders", "halves of folders", "nothing"]),
    st.randoms(use_true_random=False),
)
def test_rows_come_in_order_however_they_were_mixed(keys, mixed, random):
    runs = [list(run) for _, run in groupby(sorted(keys), lambda key: key if mixed == "rows" else key[0])]
    if mixed == "halves of folders":
        runs = [half for run in runs for half in (run[: len(run) // 2], run[len(run) // 2 :])]
    if mixed != "nothing":
        random.shuffle(runs)
    found = keyed.in_order(table([key for run in runs for key in run], random.randint(1, 9)))
    assert found.to_pylist() == table(sorted(keys), 99).to_pylist()


@given(keys, st.tuples(texts, texts), st.tuples(texts, texts))
def test_a_range_of_keys(keys, low, high):
    found = keyed.between(table(sorted(keys), 4), low, high)
    assert found["both"].to_pylist() == [repr(key) for key in sorted(keys) if low <= key < high]
