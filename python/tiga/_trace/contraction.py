"""Einstein summation beside a row axis, which every product of tensors comes down to."""

import itertools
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
    number = list(dict.fromkeys(label for factor in factors for label in factor.labels)).index
    labels = [list(map(number, factor.labels)) for factor in factors]
    return Expr.contract([factor.expr for factor in factors], labels, list(map(number, output[1:])))


def _factor(scope: Scope, operand: Expr | Tensor, labels: list[Hashable], row: Hashable) -> _Factor:
    if row not in labels:
        assert isinstance(operand, Tensor)
        return _diagonal(scope.outside(operand, by_row=False), labels)
    x = operand if isinstance(operand, Expr) else beside_rows(scope, operand, operand.dim())
    return _diagonal(x, labels[1:])


def _diagonal(x: Expr, labels: list[Hashable]) -> _Factor:
    for i, j in itertools.combinations(range(len(labels)), 2):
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
