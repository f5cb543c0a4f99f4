"""Ordinary torch.nn modules inside edge() and node(), with gradients to every weight."""

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations

from kernels import DST, GRAPH, SRC, assert_same_to_second_order, kernel_of, randn, summed


def residual():
    inner = nn.Sequential(nn.Linear(6, 5), nn.SiLU(), nn.Linear(5, 6), nn.LayerNorm(6))
    return inner, lambda x, y: x + inner(x * y)


def chain(*layers):
    network = nn.Sequential(*layers)
    return network, lambda x, y: network(torch.cat([x, y - x], -1))


def batch_norm():
    layer = nn.BatchNorm1d(12)
    layer(torch.randn(7, 12))
    return chain(layer.eval(), nn.PReLU(12), nn.Linear(12, 6))


def binary(layer):
    return layer, layer


def gru_from_zeros():
    cell = nn.GRUCell(6, 6, bias=False)
    return cell, lambda x, y: cell(y, cell(x))


def lstm():
    cell = nn.LSTMCell(6, 6)
    return cell, lambda x, y: torch.mul(*cell(y, cell(x)))


def geometric():
    linear = pytest.importorskip("torch_geometric.nn").Linear
    return chain(linear(-1, 5), nn.Tanh(), linear(5, 6, bias=False))


MODULES = {
    "residual": residual,
    "norms": lambda: chain(nn.GroupNorm(3, 12), nn.Linear(12, 12), nn.GLU(), nn.RMSNorm(6)),
    "batch norm": batch_norm,
    "bilinear": lambda: binary(nn.Bilinear(6, 6, 6)),
    "rnn": lambda: binary(nn.RNNCell(6, 6)),
    "gru": gru_from_zeros,
    "lstm": lstm,
    "lazy": lambda: chain(nn.LazyLinear(6), nn.LazyBatchNorm1d().eval()),
    "weight norm": lambda: chain(parametrizations.weight_norm(nn.Linear(12, 6))),
    "spectral norm": lambda: chain(parametrizations.spectral_norm(nn.Linear(12, 6)).eval()),
    "torch_geometric": geometric,
}


@pytest.mark.parametrize("name", MODULES)
def test_values_and_two_derivatives(name):
    torch.manual_seed(0)
    module, function = MODULES[name]()
    module.double()
    kernel = kernel_of(
        lambda src, dst, edge: function(src.x, dst.x), lambda dst, total: function(total, dst.x)
    )
    x = randn(4, 6)
    actual = kernel(GRAPH, ndata={"x": x})
    assert "eagerly" not in kernel.explain()
    expected = function(summed(function(x[SRC], x[DST])), x)
    assert_same_to_second_order(actual, expected, [x, *module.parameters()])
