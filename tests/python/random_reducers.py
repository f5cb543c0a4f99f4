"""Every reducer, beside what it makes of one row's messages in plain torch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import torch

import tiga as tg


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable
    row: Callable  # from the messages of a row that has some, in edge order
    empty: float = 0
    message: str = "{x}"  # what edge() returns for the value x
    tamed: str = "({0} * 0.3).tanh()"  # the aggregate as a finite float near 1, for node()
    per_edge: bool = False
    names_edge: bool = False  # `row` gives a position, and the result is that edge's id

    def apply(self, messages, dst, num_dst):
        messages = messages if isinstance(messages, tuple) else (messages,)
        rows = [(dst == node).nonzero().flatten() for node in range(num_dst)]
        if self.per_edge:
            results = torch.cat([self.row(messages[0][ids]) for ids in rows])
            return results[torch.cat(rows).argsort()]
        return torch.stack([self._reduce(messages, ids) for ids in rows])

    def _reduce(self, messages, ids):
        if len(ids) == 0:
            dtype = torch.int64 if self.names_edge else messages[-1].dtype
            return torch.full(messages[-1].shape[1:], self.empty, dtype=dtype)
        result = self.row(*[message[ids] for message in messages])
        return ids[result] if self.names_edge else result


def attend(score, value):
    weight = score.softmax(0)
    return (weight.view(*weight.shape, *[1] * (value.dim() - weight.dim())) * value).sum(0)


def deviation(x):
    return x.std(0, correction=0) if len(x) > 1 else x[0] * 0


def sample_variance(x):
    return x.var(0) if len(x) > 1 else x[0] * 0


class Recurrent(tg.Reducer):
    """Neither associative nor commutative."""

    def identity(self):
        return 0.25

    def combine(self, left, right):
        return torch.tanh(0.7 * left + right)


class Affine(tg.Reducer):
    """Composes the maps s -> a s + b, in edge order."""

    associative = True

    def identity(self):
        return 1.0, 0.0

    def lift(self, x):
        return x.sigmoid(), x

    def combine(self, left, right):
        return left[0] * right[0], left[1] * right[0] + right[1]

    def finalize(self, state):
        return state[0] + state[1]


class Power(tg.Reducer):
    """Componentwise, so it becomes built-in reductions."""

    associative = commutative = True

    def identity(self):
        return 0.0, 0.0

    def lift(self, x):
        return x * x, torch.ones_like(x)

    def combine(self, left, right):
        return left[0] + right[0], left[1] + right[1]

    def finalize(self, state):
        return state[0] / (state[1] + 1)


def recur(x):
    return reduce(lambda state, m: (0.7 * state + m).tanh(), x.unbind(), 0.25)


def compose(x):
    return reduce(lambda state, m: m.sigmoid() * state + m, x.unbind(), 1.0)


UNTIED = {"message": "{x} + {noise}"}
WINNER = {**UNTIED, "empty": -1, "names_edge": True, "tamed": "({0} % 3) * {one}"}
REDUCERS = (
    Case("sum", tg.sum, lambda x: x.sum(0)),
    Case("mean", lambda: tg.mean(empty=2), lambda x: x.mean(0), 2),
    Case("prod", tg.prod, lambda x: x.prod(0), 1, "1 + {x}.tanh() / {degree}"),
    Case("max", tg.max, lambda x: x.amax(0), **UNTIED),
    Case("min", lambda: tg.min(empty=-1), lambda x: x.amin(0), -1, **UNTIED),
    Case("argmax", tg.argmax, lambda x: x.argmax(0), **WINNER),
    Case("argmin", tg.argmin, lambda x: x.argmin(0), **WINNER),
    Case("per_edge", tg.per_edge, lambda x: x, per_edge=True),
    Case("sum from 1.5", lambda: tg.sum(1.5), lambda x: x.sum(0) + 1.5, 1.5),
    Case("logsumexp", tg.logsumexp, lambda x: x.logsumexp(0), -math.inf, tamed="{0}.sigmoid()"),
    Case("std", tg.std, deviation, **UNTIED),
    Case("var", lambda: tg.var(unbiased=True), sample_variance),
    Case("online_softmax", tg.online_softmax, attend, message="({score}, {x})"),
    Case("edge_softmax", tg.edge_softmax, lambda x: x.softmax(0), per_edge=True),
    Case("recurrent", Recurrent, recur, 0.25),
    Case("affine", Affine, compose, 1),
    Case("power", Power, lambda x: x.square().sum(0) / (len(x) + 1)),
)
