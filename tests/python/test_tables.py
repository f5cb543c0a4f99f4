"""Embeddings, and tensors indexed by fields."""

import pytest
import torch
import torch.nn.functional as F

import tiga as tg
from kernels import DST, GRAPH, SRC, assert_same_to_second_order, kernel_of, randn, summed

# GRAPH has five edges, as many as the table has rows.
KIND = torch.tensor([4, 0, 2, 2, 1])
ELEMENT = torch.tensor([1, 0, 2, 99], dtype=torch.int32)  # no edge touches the last node


def run(text, kind=KIND):
    leaves = {"t": randn(5, 3), "p": randn(3, 3, 2, seed=1), "x": randn(4, 3, seed=2)}

    def message(x, k, i, j):
        value = eval(text, {"torch": torch, "F": F} | leaves | {"x": x, "k": k, "i": i, "j": j})
        return (value.reshape(x.size(0), -1, 1) * x[:, None]).sin()

    kernel = kernel_of(lambda src, dst, edge: message(src.x, edge.kind, src.z, dst.z))
    actual = kernel(GRAPH, ndata={"x": leaves["x"], "z": ELEMENT}, edge={"kind": kind})
    expected = summed(message(leaves["x"][SRC], kind, ELEMENT[SRC], ELEMENT[DST]))
    return actual, expected, list(leaves.values())


@pytest.mark.parametrize(
    "text",
    [
        "t[k] * t[i] + t[k - 5] + t.index_select(0, k) * torch.index_select(t, -2, j)",
        "t[k, 1:] * t[:, 0][k, None] + t[k, ..., 2, None]",
        "p[i, j] * p[k % 3, -1 - j]",
        "t[torch.stack([k, i], 1)]",
        "x[:, None] @ p[i]",
        "F.embedding(k, t, padding_idx=-3) * F.embedding(j, t)",
        "F.one_hot(k, 5) + F.one_hot(torch.stack([k, i], 1), num_classes=5).sum(1)",
        "torch.arange(5)[k] * t[torch.tensor([2, 0, 1])[i]][:, 0]",
    ],
)
def test_values_and_two_derivatives(text):
    assert_same_to_second_order(*run(text))


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("t[k]", 5),
        ("t[k]", -6),
        ("t[k]", 2**40),
        ("p[i * 0, k]", 3),
        ("F.embedding(k, t)", -1),
        ("t.index_select(0, k)", -1),
        ("F.one_hot(k, 5)", 2**32),
    ],
)
def test_an_index_out_of_range(text, index):
    with pytest.raises(IndexError, match=f"index {index} is out of range for a table of [35] rows"):
        run(text, torch.tensor([0, 1, index, 1, 0]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("F.embedding(k, t.detach(), max_norm=1.0)", "max_norm"),
        ("F.embedding(k, t, sparse=True)", "sparse"),
        ("F.one_hot(k)", "pass num_classes="),
        ("t[k > 1]", "a traced mask"),
        ("t[:, i]", "only before slices"),
        ("t.index_select(1, i)", "behind another"),
        ("x[k]", "only an outside tensor"),
    ],
)
def test_what_is_not_compiled(text, cause):
    with pytest.raises(tg.UnsupportedError, match=cause):
        run(text)


def test_a_float_is_no_index():
    with pytest.raises(TypeError, match=r"an index is torch.float32.*\.long\(\)"):
        run("t[k.float()]")
