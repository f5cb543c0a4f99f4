"""The tapes of one capture, and running them.

A call that cannot wait, because only the data tells what it returns, ends a *stage*: all that is
recorded runs, and the capture goes on with a new tape.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import torch
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack
from torch.utils import _pytree as pytree

from tiga._core import UnsupportedError
from tiga._host.capturing import paused
from tiga._jit.draws import Draws
from tiga._jit.modes import Modes, forward_mode
from tiga._jit.operation import Kind, Operation
from tiga._jit.routine import Routine
from tiga._jit.symbol import Symbol, here, memory_of
from tiga._jit.tape import Tape
from tiga._trace.scope import user_line

_T = TypeVar("_T")
BUILDING = "building a graph, a scatter or a layer's cache"
"""The name of the calls that Tiga itself makes for that, which the user did not write."""


@dataclass(slots=True)
class Stage:
    routine: Routine
    names: dict[int, str]
    """Of the inputs that have one, by slot."""
    sources: list[int]
    """The `id` that each input had."""
    ended_by: tuple[str, tuple[str, int], str] | None = None
    """The call that could not wait, its line, and why."""


class Recorder:
    def __init__(self) -> None:
        self.tapes = [Tape(is_body=False)]
        """That of the present stage, and then those of the bodies that are open."""
        self.stages: list[Stage] = []
        self.has_used_data = False
        """Whether a call was given data, on which all that follows it may depend."""
        self._marked: dict[int, tuple[Tensor, str]] = {}
        self._settled: list[Symbol] = []
        self._draws = Draws()
        self._forward_mode = torch._C._is_fwd_grad_enabled()

    def mark(self, value: _T, name: str) -> _T:
        """Makes the real tensors in `value` count as traced."""
        for leaf in (value,) if isinstance(value, Tensor) else pytree.tree_leaves(value):
            if isinstance(leaf, Tensor):
                self._marked.setdefault(id(leaf), (leaf, name))
        return value

    def is_traced(self, tensor: Tensor) -> bool:
        return type(tensor) is Symbol or id(tensor) in self._marked or bool(self._writers(tensor))

    def is_pending(self, tensor: Tensor) -> bool:
        """Whether it stands for a value, or awaits a write that is recorded but has not run."""
        with paused():
            return type(tensor) is Symbol or bool(self._writers(tensor))

    def requires_grad(self, tensor: Tensor) -> bool:
        """What torch would say, if all that is recorded had run."""
        tapes = [tensor._tape] if type(tensor) is Symbol else self._writers(tensor)
        return tapes[-1].may_require_grad(tensor) if tapes else tensor.requires_grad

    def checked(self, x: Any) -> Any:
        """A symbol whose stage has run gives way to its value."""
        if type(x) is not Symbol:
            return x
        if x._value is not None:
            return x._value
        if x._tape not in self.tapes:
            raise x._escaped()
        return x

    def record(
        self, operation: Operation, operands: Sequence[Tensor], modes: Modes | None = None
    ) -> list[Symbol]:
        with paused():
            if operation.kind is Kind.EFFECT:
                self._draws.add()
            operands = list(map(self.checked, operands))
            return self.tapes[-1].record(operation, operands, modes or Modes.now(), user_line())

    @contextlib.contextmanager
    def body(self) -> Iterator[Tape]:
        """Calls in this block go on a tape of their own, which may run any number of times."""
        self.tapes.append(Tape(is_body=True))
        try:
            yield self.tapes[-1]
        finally:
            self.tapes.pop()

    def for_reading(self, operands: Sequence[Tensor], name: str) -> list[Tensor]:
        """The operands with their data, for a call that changes none of them."""
        self.has_used_data = True
        for x in map(self.checked, operands):
            tapes = [x._tape] if type(x) is Symbol else self._writers(x)
            if any(tape.is_body for tape in tapes):
                _refuse_in_body(name, "it needs the data")
            if tapes:
                self._end_stage(name, "it needs the data")
            for tape in self.tapes[1:]:
                tape.read.setdefault(memory_of(x), (x, f"{name} at {here()}"))
        return list(map(self.checked, operands))

    def for_anything(self, operands: Sequence[Tensor], name: str, reason: str) -> list[Tensor]:
        """Likewise for a call of unknown effects, which all that came before must precede."""
        if len(self.tapes) > 1:
            _refuse_in_body(name, reason)
        self.has_used_data = True
        self._end_stage(name, reason)
        return list(map(self.checked, operands))

    def finish(self, result: _T) -> _T:
        """Runs the last stage. Returns `result` with values in the place of symbols."""
        leaves, structure = pytree.tree_flatten(result)
        symbols = [x for x in map(self.checked, leaves) if type(x) is Symbol]
        self._run_stage(symbols)
        if not any(type(x) is Symbol for x in leaves):
            return result
        finished: _T = structure.unflatten(list(map(self.checked, leaves)))
        return finished

    def close(self) -> None:
        """A symbol that has escaped is of no more use, and holds no tensor."""
        for symbol in self._settled:
            symbol._value = None
        self.tapes.pop().outside.clear()
        with contextlib.suppress(UnsupportedError):
            self._draws.release()

    def _writers(self, tensor: Tensor) -> list[Tape]:
        return [tape for tape in self.tapes if tape.written and memory_of(tensor) in tape.written]

    def _end_stage(self, name: str, reason: str) -> None:
        tape = self.tapes[0]
        if not tape.nodes:
            self.tapes[0] = tape.successor()
            return
        with temporarily_clear_interpreter_stack():  # it was recorded outside torch.func
            self._run_stage([x for reference in tape.symbols if (x := reference()) is not None])
        self.stages[-1].ended_by = name, user_line(), reason

    def _run_stage(self, symbols: Sequence[Symbol]) -> None:
        tape = self.tapes[0]
        with paused(), forward_mode(self._forward_mode):
            self._draws.release()
            routine = Routine(tape, symbols)
            marks = ((slot, self._marked.get(id(x))) for slot, x in tape.outside.items())
            names = {slot: mark[1] for slot, mark in marks if mark}
            inputs, self.tapes[0] = list(tape.outside.values()), tape.successor()
            self.stages.append(Stage(routine, names, list(map(id, inputs))))
            tape.outside.clear()
            with tape.modes.applied(Modes.now()):
                values = routine(inputs)
        for symbol, value in zip(symbols, values, strict=True):
            symbol._value = self.mark(value, "an earlier result")
        self._settled += symbols


def _refuse_in_body(name: str, reason: str) -> NoReturn:
    subject, remedy = name, "Compute it outside"
    if name in (BUILDING, "data_ptr"):
        subject, remedy = BUILDING, "Build it outside (with_geometry moves a graph's points)"
    raise UnsupportedError(
        f"{subject} at {here()} cannot be part of a branch or a loop body, which is captured "
        f"before it runs: {reason}. {remedy}, or use Python's `if` and `for` outside tg.jit"
    )
