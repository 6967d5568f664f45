"""Rows give back the features that they were given, whatever is done to them on the way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tskstream.batches.events import NO_LABEL, Events, code_labels
from tskstream.batches.rows import Rows
from tskstream.batches.texts import hash_number, hash_strings
from tskstream.storage.packing import pack, unpack

names = st.sampled_from(["a", "b", "x0", "", "é\n"])
numbers = st.floats(allow_nan=False) | st.integers(-(2**53), 2**53) | st.booleans()
values = numbers | st.none() | st.sampled_from(["FR", "7", "a", "😀"])
batches = st.lists(st.dictionaries(names, values) | st.lists(values, max_size=3), max_size=8)


def saved_and_loaded(batch):
    return type(batch).from_state(unpack(pack(batch.state())))


@given(batches)
def test_features_come_back_from_rows_and_from_their_saved_state(features):
    rows = Rows.from_features(features)
    assert rows.to_features() == features
    assert saved_and_loaded(rows).to_features() == features


@given(batches.filter(len), st.data())
def test_taking_rows_is_indexing_a_list(features, data):
    places = st.integers(0, len(features) - 1)
    start, stop = sorted(data.draw(st.tuples(places, places)))
    part = Rows.from_features(features).take(slice(start, stop + 1))
    wanted = features[start : stop + 1]
    assert part.to_features() == saved_and_loaded(part.compact()).to_features() == wanted
    chosen = data.draw(st.lists(st.integers(0, stop - start), max_size=6))
    assert part.take(np.array(chosen, np.int64)).to_features() == [wanted[i] for i in chosen]


@given(st.lists(batches, min_size=1, max_size=4))
def test_concatenating_slices_is_joining_lists(parts):
    joined = Rows.concatenate([Rows.from_features(part).take(slice(1, None)) for part in parts])
    assert joined.to_features() == [row for part in parts for row in part[1:]]


def test_a_compact_slice_keeps_no_text_of_the_other_rows():
    rows = Rows.from_features([{"card": "4111-secret"}, {"country": "FR"}])
    packed = pack(rows.take(slice(1, 2)).compact().state())
    assert b"FR" in packed and b"secret" not in packed and b"card" not in packed


def test_columns_and_matrices_read_as_the_same_features():
    columns = {"n": np.array([1.5, np.nan]), "c": np.array(["FR", None], object)}
    assert Rows.from_columns(columns).to_features() == [
        {"n": 1.5, "c": "FR"},
        {"n": None, "c": None},
    ]
    assert Rows.from_matrix(np.array([[1, 2], [3, 4]]).T).to_features() == [[1, 3], [2, 4]]


def test_an_empty_string_is_a_missing_value():
    assert Rows.from_features([{"a": "", "b": "x"}]).to_features() == [{"a": None, "b": "x"}]


def test_features_that_are_neither_object_nor_array_raise():
    with pytest.raises(TypeError):
        Rows.from_features([{"a": 1}, "text"])


@given(st.integers(-(2**53), 2**53))
def test_a_whole_number_hashes_as_its_digits(number):
    assert hash_number(float(number)) == hash_strings([str(number)])[0]


def test_the_hash_that_checkpoints_hold_is_fnv_1a():
    assert hash_strings(["a"]).view(np.uint64)[0] == 0xAF63DC4C8601EC8C


def test_labels_keep_their_types_and_other_values_are_no_label():
    labels, codes = code_labels([True, 1, 1.0, "a", None, "", 0.5, [1]])
    assert [repr(labels[code]) for code in codes[:4]] == ["True", "1", "1", "'a'"]
    assert (codes[4:] == NO_LABEL).all()


def test_joined_events_keep_their_labels_and_weights():
    def events(labels, weights):
        return Events.labelled(Rows.from_features([[1], [2]]), labels, weights=np.array(weights))

    joined = Events.concatenate([events(["a", 1], [1.0, 2]), events([True, None], [3.0, 4])])
    joined = saved_and_loaded(joined.take(np.array([3, 2, 1])))
    assert joined.label[0] == NO_LABEL
    assert [repr(joined.labels[code]) for code in joined.label[1:]] == ["True", "1"]
    assert joined.weights.tolist() == [4, 3, 2]
