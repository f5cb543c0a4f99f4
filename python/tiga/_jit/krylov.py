"""Conjugate gradients and BiCGStab, each as one captured loop around a linear map.

A step that would divide by zero, or by what is not finite, changes nothing and ends the loop.
"""

from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor

from tiga._jit.loops import loop

Map: TypeAlias = Callable[[Tensor], Tensor]


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum()


def _ratio(a: Tensor, b: Tensor) -> Tensor:
    """Zero where the method breaks down."""
    quotient = a / b
    return torch.where(quotient.isfinite(), quotient, 0)


def _moved(x: Tensor, length: Tensor, direction: Tensor) -> Tensor:
    return torch.where(length == 0, x, x + length * direction)


def conjugate_gradients(
    operator: Map, precondition: Map | None, residual: Tensor, goal: Tensor, limit: int
) -> tuple[Tensor, Tensor]:
    """An `x` with `operator(x)` near `residual`, and the iterations. `goal` is a squared norm."""

    def step(
        x: Tensor, r: Tensor, p: Tensor, rz: Tensor, _: Tensor, count: Tensor
    ) -> tuple[Tensor, ...]:
        q = operator(p)
        alpha = _ratio(rz, _dot(p, q))
        r = r - alpha * q
        z = r if precondition is None else precondition(r)
        next_rz = _dot(r, z)
        goes_on = (_dot(r, r) > goal) & (alpha != 0)
        return _moved(x, alpha, p), r, z + _ratio(next_rz, rz) * p, next_rz, goes_on, count + 1

    z = residual if precondition is None else precondition(residual)
    start = torch.zeros_like(residual), residual, z, _dot(residual, z)
    return _iterate(start, step, goal, limit)


def bicgstab(
    operator: Map, precondition: Map | None, residual: Tensor, goal: Tensor, limit: int
) -> tuple[Tensor, Tensor]:
    """As `conjugate_gradients`, for a map that need not be symmetric (van der Vorst, 1992)."""

    def step(
        x: Tensor, r: Tensor, p: Tensor, rho: Tensor, _: Tensor, count: Tensor
    ) -> tuple[Tensor, ...]:
        y = p if precondition is None else precondition(p)
        v = operator(y)
        alpha = _ratio(rho, _dot(residual, v))
        s = r - alpha * v
        z = s if precondition is None else precondition(s)
        t = operator(z)
        omega = _ratio(_dot(t, s), _dot(t, t))
        r = s - omega * t
        next_rho = _dot(residual, r)
        beta = _ratio(next_rho, rho) * _ratio(alpha, omega)
        goes_on = (_dot(r, r) > goal) & (beta != 0)
        x = _moved(_moved(x, alpha, y), omega, z)
        return x, r, r + beta * (p - omega * v), next_rho, goes_on, count + 1

    start = torch.zeros_like(residual), residual, residual, _dot(residual, residual)
    return _iterate(start, step, goal, limit)


def _iterate(
    start: tuple[Tensor, ...], step: Callable[..., tuple[Tensor, ...]], goal: Tensor, limit: int
) -> tuple[Tensor, Tensor]:
    """The state begins with x and the residual, and ends with whether to go on and a count."""
    state = *start, _dot(start[1], start[1]) > goal, goal.new_zeros((), dtype=torch.int64)
    x, *_, count = loop("linear_solve", state, lambda *state: state[-2], step, limit, warns=False)
    return x, count


METHODS = {"cg": conjugate_gradients, "bicgstab": bicgstab}
