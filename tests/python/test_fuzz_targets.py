"""The fuzz targets that are written in Python still run, on their seeds and a few changes."""

import random

import pytest

import binary_targets
import seeds
import text_targets

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def inputs():
    return seeds.by_target()


@pytest.mark.parametrize("name", ["edge_list", "matrix_market", "metis"])
def test_each_text_is_read(name, inputs, tmp_path):
    assert all(getattr(text_targets, name)(data, tmp_path) for data in inputs[name])


@pytest.mark.parametrize(
    ("name", "mutate"),
    [("load", binary_targets.mutate_stored), ("partition", binary_targets.mutate_partition)],
)
def test_seeds_load_and_changed_ones_may_be_refused(name, mutate, inputs, tmp_path):
    target, rng = getattr(binary_targets, name), random.Random(0)
    assert all(target(data, tmp_path) for data in inputs[name])
    changed = [mutate(data, rng, lambda data, _: data[::-1]) for data in 5 * inputs[name]]
    assert False in [target(data, tmp_path) for data in changed]
