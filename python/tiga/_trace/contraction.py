"""Einstein summation beside a row axis, which every product of tensors comes down to."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from tiga._trace.expr import Expr, Untraceable
from tiga._trace.operands import across_rows, beside_rows, describe
from tiga._trace.scope import Scope

Labels: TypeAlias = Sequence[Hashable]


@dataclass(frozen=True)
class _Factor:
    """A value with a different name for each feature axis."""

    expr: Expr
    labels: list[Hashable]

    @property
    def extents(self) -> dict[Hashable, int]:
        return dict(zip(self.labels, self.expr.shape, strict=True))


def contract(
    operands: Sequence[Expr | Tensor], inputs: Sequence[Labels], output: Labels, dtype: torch.dtype
) -> Expr:
    """The product of the operands as `dtype`, summed over the labels that `output` lacks.

    There is a label for each of torch's axes, so a traced operand's first names the rows. An
    outside tensor has rows only if it has that label: its extents decide nothing.
    """
    pairs = list(zip(operands, inputs, strict=True))
    traced = [(x, labels[0]) for x, labels in pairs if isinstance(x, Expr)]
    first, row = traced[0]
    if (
        any(label != row for _, label in traced)
        or any(row in labels[1:] for labels in inputs)
        or row not in list(output[:1])
    ):
        across_rows(first)
    factors = [_factor(first.scope, x, list(labels), row) for x, labels in pairs]
    factors = [_Factor(factor.expr.to(dtype), factor.labels) for factor in factors]
    _check_extents(factors, operands)
    if dtype is torch.float32 and len(traced) < len(operands):
        first.scope.trace.has_float32_products = True
    if len(factors) == 1:
        factors.append(_Factor(first.scope.constant(1, dtype), []))
    while len(factors) > 2:
        choices = [_choice(factors, i, j, output) for i, j in _pairs(len(factors))]
        _, i, j, kept = min(choices)
        factors[i] = _multiply(factors[i], factors.pop(j), kept)
    return _multiply(factors[0], factors[1], list(output[1:])).expr


def _pairs(count: int) -> list[tuple[int, int]]:
    return list(itertools.combinations(range(count), 2))


def _factor(scope: Scope, operand: Expr | Tensor, labels: list[Hashable], row: Hashable) -> _Factor:
    if row not in labels:
        assert isinstance(operand, Tensor)
        return _diagonal(scope.outside(operand, by_row=False), labels)
    x = operand if isinstance(operand, Expr) else beside_rows(scope, operand, operand.dim())
    return _diagonal(x, labels[1:])


def _diagonal(x: Expr, labels: list[Hashable]) -> _Factor:
    for i, j in _pairs(len(labels)):
        if labels[i] == labels[j]:
            if x.shape[i] != x.shape[j]:
                raise ValueError(
                    f"the subscript {labels[i]} names axes of extents {x.shape[i]} and "
                    f"{x.shape[j]} in one operand; a diagonal needs equal ones"
                )
            on_diagonal = x.where(x.positions(i).eq(x.positions(j)), 0)
            return _diagonal(on_diagonal.sum([j]).replace_axis(j), labels[:j] + labels[j + 1 :])
    return _Factor(x, labels)


def _check_extents(factors: Sequence[_Factor], operands: Sequence[Expr | Tensor]) -> None:
    known: dict[Hashable, int] = {}
    for factor in factors:
        for label, extent in factor.extents.items():
            if extent != 1 and known.setdefault(label, extent) != extent:
                raise ValueError(
                    f"a product of shapes {' and '.join(map(describe, operands))} pairs axes of "
                    f"extents {known[label]} and {extent}; make them equal"
                )
    if 0 in known.values():
        raise Untraceable("products with an empty axis are not compiled")


def _choice(
    factors: Sequence[_Factor], i: int, j: int, output: Labels
) -> tuple[tuple[bool, int], int, int, list[Hashable]]:
    """Ranks a pair to multiply next: outer products last, and otherwise small results first."""
    left, right = factors[i].extents, factors[j].extents
    others = [factor.labels for k, factor in enumerate(factors) if k not in (i, j)]
    needed = {label for labels in (output, *others) for label in labels}
    kept = [label for label in left | right if label in needed]
    size = math.prod(max(left.get(label, 1), right.get(label, 1)) for label in kept)
    return (left.keys().isdisjoint(right), size), i, j, kept


def _multiply(left: _Factor, right: _Factor, kept: list[Hashable]) -> _Factor:
    names = left.labels + right.labels
    lefts, rights, result = (
        [names.index(label) for label in labels] for labels in (left.labels, right.labels, kept)
    )
    return _Factor(left.expr.contract(lefts, right.expr, rights, result), kept)
