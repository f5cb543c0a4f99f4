"""`repeat` and `while_loop`: loops whose body is captured once."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

from torch import Tensor
from torch.utils import _pytree as pytree

from tiga._host.ids import as_integer
from tiga._jit import bodies
from tiga._jit.iteration import Loop
from tiga._jit.recorder import Recorder
from tiga._jit.symbol import Layout, here
from tiga._trace.scope import user_line


def repeat(initial: Any, body: Callable[..., Any], *, iterations: SupportsIndex) -> Any:
    """Applies `body` to the state `iterations` times, starting from `initial`.

    The state is a tensor, or a tuple that `body` receives unpacked, and keeps its shapes and
    dtypes. The gradient of a long loop keeps checkpoints, and runs the steps between them again.
    """
    bodies.require_callable(body=body)
    return loop("repeat", initial, None, body, as_count("iterations", iterations), warns=False)


def while_loop(
    initial: Any,
    condition: Callable[..., Any],
    body: Callable[..., Any],
    *,
    max_iterations: SupportsIndex,
) -> Any:
    """As `repeat`, for as long as `condition`, of the state, gives a true one-element tensor.

    If it still does after `max_iterations`, the loop ends there with a `RuntimeWarning`.
    """
    bodies.require_callable(condition=condition, body=body)
    limit = as_count("max_iterations", max_iterations)
    return loop("while_loop", initial, condition, body, limit, warns=True)


def as_count(name: str, value: Any) -> int:
    count = as_integer(name, value)
    if not 0 <= count < 2**63:
        raise ValueError(f"{name} is {count}; pass 0 or more, within 64 bits")
    return count


class _State:
    """The form of a loop's state, which every iteration must keep."""

    def __init__(self, loop: str, initial: Any) -> None:
        self.loop = loop
        self.unpacks = isinstance(initial, tuple | list)
        self.tensors, self.structure = bodies.tensors_of("initial", initial)
        if not self.tensors:
            raise ValueError(f"initial at {here()} is {initial!r}; pass at least one tensor")
        self.layouts = [Layout.of(x).densified() for x in self.tensors]

    def given_to(self, function: Callable[..., Any], tensors: Sequence[Tensor]) -> Any:
        state = self.structure.unflatten(tensors)
        return function(*state) if self.unpacks else function(state)

    def read(self, result: Any) -> list[Tensor]:
        tensors, structure = bodies.tensors_of("the result of body", result)
        layouts = [Layout.of(x).densified() for x in tensors]
        if layouts != self.layouts or not self._nests_like(structure):
            raise ValueError(
                f"the state of tg.{self.loop} at {here()} is "
                f"{bodies.describe(self.structure, self.layouts)}, but body returns "
                f"{bodies.describe(structure, layouts)}; return the same shapes and dtypes"
            )
        return tensors

    def _nests_like(self, structure: pytree.TreeSpec) -> bool:
        """A tuple, a list and a named tuple are the same at the top, as is one tensor alone."""
        if structure == self.structure or not self.unpacks:
            return structure == self.structure
        other = structure.unflatten([0] * structure.num_leaves)
        mine = self.structure.unflatten([0] * structure.num_leaves)
        return list(other if isinstance(other, tuple | list) else [other]) == list(mine)


@bodies.captured
def loop(
    recorder: Recorder,
    name: str,
    initial: Any,
    condition: Callable[..., Any] | None,
    body: Callable[..., Any],
    limit: int,
    *,
    warns: bool,
) -> Any:
    state, line = _State(name, initial), user_line()

    def flags(tensors: Sequence[Tensor]) -> list[Tensor]:
        if condition is None:
            return []
        return [bodies.as_flag("the result of condition", state.given_to(condition, tensors))]

    def step(*tensors: Tensor) -> list[Tensor]:
        after = state.read(state.given_to(body, tensors))
        return after + flags(after)

    # The first test is part of the function, and each later one fuses with the body before it.
    first = flags(state.tensors)
    traced = bodies.capture_body(recorder, "body", step, state.layouts)
    width = len(state.tensors)
    runner = Loop(traced.routine, width)

    def run(operands: Sequence[Tensor]) -> Sequence[Tensor]:
        goes_on = condition is None or bool(operands[-1])
        tensors, outside = operands[:width], operands[width : len(runner.body.inputs)]
        if not goes_on or limit == 0:
            tensors = runner.copies(tensors)
        else:
            tensors, goes_on = runner.run(tensors, outside, limit)
        if goes_on and warns:
            message = (
                f"tg.while_loop stopped at max_iterations={limit} while its condition still held; "
                "raise max_iterations, or loosen the condition"
            )
            warnings.warn_explicit(message, RuntimeWarning, *line)
        return tensors

    writes = [i for i in traced.routine.writes if i >= width]
    count = {"iterations" if condition is None else "max_iterations": limit}
    routines = {"body": traced.routine}
    operation = bodies.operation_of(name, run, state.layouts, routines, writes, **count)
    results = recorder.record(operation, [*state.tensors, *traced.outside, *first])
    return state.structure.unflatten(results)
