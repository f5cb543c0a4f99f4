"""`cond`: a branch in the computation graph."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from tiga._jit import bodies
from tiga._jit.recorder import Recorder
from tiga._jit.symbol import here


def cond(
    predicate: Tensor | bool,
    if_true: Callable[..., Any],
    if_false: Callable[..., Any],
    operands: Sequence[Any] | Tensor = (),
) -> Any:
    """`if_true(*operands)` where the one-element `predicate` holds, else `if_false(*operands)`.

    Both are captured, and must give tensors of the same shapes and dtypes, but only one runs. The
    results are new tensors.
    """
    bodies.require_callable(if_true=if_true, if_false=if_false)
    given = operands if isinstance(operands, tuple | list) else (operands,)
    return _cond(predicate, lambda: if_true(*given), lambda: if_false(*given))


@bodies.captured
def _cond(
    recorder: Recorder, predicate: object, if_true: Callable[[], Any], if_false: Callable[[], Any]
) -> Any:
    flag = bodies.as_flag("predicate", predicate)
    true = bodies.capture_body(recorder, "if_true", if_true)
    false = bodies.capture_body(recorder, "if_false", if_false)
    if (true.structure, true.layouts) != (false.structure, false.layouts):
        raise ValueError(
            f"the branches of tg.cond at {here()} differ: if_true returns {true.describe()} and "
            f"if_false returns {false.describe()}; make their shapes and dtypes the same"
        )
    first, second, split = true.routine, false.routine, 1 + len(true.outside)

    def run(operands: Sequence[Tensor]) -> Sequence[Tensor]:
        return first(operands[1:split]) if operands[0] else second(operands[split:])

    writes = [1 + i for i in first.writes] + [split + i for i in second.writes]
    routines = {"if true": first, "if false": second}
    operation = bodies.operation_of("cond", run, true.layouts, routines, writes)
    results = recorder.record(operation, [flag, *true.outside, *false.outside])
    return true.structure.unflatten(results)
