"""`linear_solve`: its arguments, its checks of the answer, and its gradient."""

import dataclasses
import math
import numbers
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, SupportsIndex

import torch
from torch import Tensor

from tiga._core import UnsupportedError
from tiga._host.capturing import capturing
from tiga._jit import bodies
from tiga._jit.iteration import pull_back
from tiga._jit.krylov import METHODS
from tiga._jit.linear_map import LinearMap
from tiga._jit.loops import as_count
from tiga._jit.recorder import Recorder
from tiga._jit.symbol import Layout, here
from tiga._trace.scope import user_line

_TOLERANCES = {torch.float32: 1e-5, torch.float64: 1e-10}
# A restart from the true residual is tried again only if it gained this much.
_WORTH_RESTARTING = 0.5


class Solution(NamedTuple):
    """Under `tg.jit`, and in a branch or a loop, the last three are tensors with no axes."""

    x: Tensor
    converged: Any
    """Whether `residual` is within the tolerance."""
    iterations: Any
    residual: Any
    """The norm of `rhs - operator(x)`, computed afresh, over that of `rhs`."""


@bodies.outside_dynamo
def linear_solve(
    operator: Callable[[Tensor], Tensor],
    rhs: Tensor,
    *,
    method: str = "cg",
    tolerance: float | None = None,
    max_iterations: SupportsIndex | None = None,
    initial: Tensor | None = None,
    preconditioner: Callable[[Tensor], Tensor] | None = None,
) -> Solution:
    """Finds the `x` for which the linear `operator` gives `rhs`.

    "cg" needs a symmetric definite operator, and "bicgstab" does not. `preconditioner` approximates
    the operator's inverse. A solve that falls short of the relative `tolerance` warns. Gradients
    reach `rhs` and the tensors that `operator` uses, by a solve with its adjoint.
    """
    bodies.require_callable(operator=operator)
    if preconditioner is not None:
        bodies.require_callable(preconditioner=preconditioner)
    if method not in METHODS:
        raise ValueError(f"method is {method!r}; pass 'cg' or 'bicgstab'")
    if not isinstance(rhs, Tensor) or rhs.dtype not in _TOLERANCES:
        kind = rhs.dtype if isinstance(rhs, Tensor) else f"a {type(rhs).__name__}"
        raise TypeError(f"rhs is {kind}; pass a float32 or float64 tensor")
    if tolerance is None:
        tolerance = _TOLERANCES[rhs.dtype]
    if not isinstance(tolerance, numbers.Real) or not 0 <= tolerance < math.inf:
        raise ValueError(f"tolerance is {tolerance!r}; pass a finite number, 0 or more")
    limit = (
        10 * rhs.numel() if max_iterations is None else as_count("max_iterations", max_iterations)
    )
    settings = _Settings(method, float(tolerance), limit, user_line())
    x, *report = _record(operator, preconditioner, rhs, initial, settings)
    return Solution(x, *(report if capturing() else [value.item() for value in report]))


class _Settings(NamedTuple):
    method: str
    tolerance: float
    limit: int
    line: tuple[str, int]


@bodies.captured
def _record(
    recorder: Recorder,
    operator: Callable[[Tensor], Tensor],
    preconditioner: Callable[[Tensor], Tensor] | None,
    rhs: Tensor,
    initial: Tensor | None,
    settings: _Settings,
) -> list[Any]:
    layout = Layout.of(rhs).densified()
    if initial is not None and (
        not isinstance(initial, Tensor) or Layout.of(initial).densified() != layout
    ):
        given = Layout.of(initial) if isinstance(initial, Tensor) else repr(initial)
        raise ValueError(f"initial at {here()} is {given}, but rhs is {layout}; pass the same")
    forward, outside = LinearMap.capture(recorder, "operator", operator, layout)
    routines, inverse = {"operator": forward.routine}, None
    others: list[Tensor] = []
    if preconditioner is not None:
        inverse, others = LinearMap.capture(recorder, "preconditioner", preconditioner, layout)
        routines["preconditioner"] = inverse.routine
    starts = 1 if initial is None else 2
    split = starts + len(outside)

    def run(operands: Sequence[Tensor]) -> Sequence[Tensor]:
        system = _System(forward, inverse, [x.detach() for x in operands[split:]], settings)
        guess = operands[1].detach() if starts == 2 else None
        results: Sequence[Tensor] = _Solve.apply(
            (system, guess), operands[0], *operands[starts:split]
        )  # type: ignore[no-untyped-call]
        return results

    report = [
        Layout.dense((), dtype, layout.device) for dtype in (torch.bool, torch.int64, layout.dtype)
    ]
    operation = bodies.operation_of(
        "linear_solve",
        run,
        [layout, *report],
        routines,
        method=settings.method,
        tolerance=settings.tolerance,
    )
    return recorder.record(
        operation, [rhs, *([] if initial is None else [initial]), *outside, *others]
    )


@dataclasses.dataclass(frozen=True)
class _System:
    operator: LinearMap
    preconditioner: LinearMap | None
    preconditioner_inputs: Sequence[Tensor]
    settings: _Settings
    is_adjoint: bool = False

    def adjoint(self) -> "_System":
        if not self.operator.has_transpose:
            raise UnsupportedError(
                "the operator of tg.linear_solve at {}:{} detaches its vector, so autograd cannot "
                "transpose it for the gradient; detach its weights instead".format(
                    *self.settings.line
                )
            )
        inverse = self.preconditioner
        if inverse is not None and inverse.has_transpose:  # any other only converges more slowly
            inverse = inverse.transposed()
        return dataclasses.replace(
            self, operator=self.operator.transposed(), preconditioner=inverse, is_adjoint=True
        )

    def solve(
        self, rhs: Tensor, guess: Tensor | None, outside: Sequence[Tensor]
    ) -> tuple[Tensor, int, float]:
        """The solution, the iterations and the true relative residual.

        The residual that a method updates drifts from the true one, and a method may break down.
        So each round solves for the correction that the true residual, scaled to length 1, needs.
        """
        method, tolerance, limit, _ = self.settings
        scale = _length(rhs)
        if scale == 0:
            return torch.zeros_like(rhs), 0, 0.0
        x = (
            torch.zeros_like(rhs)
            if guess is None
            else guess.clone(memory_format=torch.contiguous_format)
        )
        residual = rhs if guess is None else rhs - self.operator(x, outside)
        size, done = _length(residual), 0
        while tolerance * scale < size < math.inf and done < limit:
            goal = rhs.new_tensor((tolerance * scale / size) ** 2)
            correction, count = _round(self, method, residual / size, goal, limit - done, outside)
            done += int(count)
            better = x + size * correction
            remainder = rhs - self.operator(better, outside)
            before, after = size, _length(remainder)
            if after < before or (math.isfinite(after) and done == limit):
                x, residual, size = better, remainder, after
            if not after < _WORTH_RESTARTING * before:
                if not (self.is_adjoint and method == "cg"):
                    break
                method = "bicgstab"  # the operator was not quite symmetric
        return x, done, size / scale


def _length(x: Tensor) -> float:
    """In float64 and scaled, since squares overflow and vanish long before the values do."""
    largest = float(x.abs().max()) if x.numel() else 0.0
    return largest * float((x / largest).norm()) if 0 < largest < math.inf else largest


@bodies.captured
def _round(
    recorder: Recorder,
    system: _System,
    method: str,
    residual: Tensor,
    goal: Tensor,
    limit: int,
    outside: Sequence[Tensor],
) -> tuple[Tensor, Tensor]:
    symmetric, inverse = method == "cg", system.preconditioner
    operator = system.operator.within(recorder, outside, symmetric)
    precondition = (
        inverse.within(recorder, system.preconditioner_inputs, symmetric) if inverse else None
    )
    return METHODS[method](operator, precondition, residual, goal, limit)


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, call: tuple[_System, Tensor | None], rhs: Tensor, *outside: Tensor
    ) -> tuple[Tensor, ...]:
        system, guess = call
        x, iterations, residual = system.solve(
            rhs.detach().contiguous(), guess, [x.detach() for x in outside]
        )
        method, tolerance, limit, line = system.settings
        converged = residual <= tolerance
        if not converged:
            subject = "the adjoint solve for the gradient of " if system.is_adjoint else ""
            cause = (
                "it reached max_iterations" if iterations >= limit else "it stalled or broke down"
            )
            message = (
                f"{subject}tg.linear_solve did not converge: {cause} after {iterations} iterations "
                f"of {method}, at a residual of {residual:.2g} for a tolerance of {tolerance:.2g}. "
                "Check that the operator is linear and invertible (for cg, symmetric and definite "
                "too), precondition it, use float64, or raise the tolerance or max_iterations"
            )
            warnings.warn_explicit(message, RuntimeWarning, *line)
        report = [torch.tensor(value, device=x.device) for value in (converged, iterations)]
        report.append(x.new_tensor(residual))
        ctx.system = system
        ctx.save_for_backward(x, *outside)
        ctx.save_for_forward(x, *outside)
        ctx.mark_non_differentiable(*report)
        return x, *report

    @staticmethod
    def jvp(ctx: Any, _: None, change: Tensor, *tangents: Tensor) -> tuple[Tensor | None, ...]:
        """With A x = b, x's tangent solves A dx = db - dA x."""
        x, *outside = ctx.saved_tensors
        change = change - ctx.system.operator.variation(x, outside, tangents)
        return _Solve.apply((ctx.system, None), change, *outside)[0], None, None, None  # type: ignore[no-untyped-call]

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        """With A x = b and A' y = the cotangent, b's gradient is y, and A's is that of -y . A x."""
        x, *outside = ctx.saved_tensors
        y = _Solve.apply((ctx.system.adjoint(), None), cotangent, *outside)[0]  # type: ignore[no-untyped-call]
        gradients = pull_back(
            lambda inputs: [ctx.system.operator(inputs[0], inputs[1:])],
            [x, *outside],
            [False, *ctx.needs_input_grad[2:]],
            [-y],
        )
        return None, y, *gradients[1:]
