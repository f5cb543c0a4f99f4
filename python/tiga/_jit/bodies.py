"""Capturing the functions that branches, loops and solvers are given."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from tiga._core import UnsupportedError
from tiga._host.capturing import capturing, paused
from tiga._host.untransformed import graph_break
from tiga._jit.capture import Capture
from tiga._jit.modes import is_transformed
from tiga._jit.operation import Kind, Operation
from tiga._jit.recorder import Recorder
from tiga._jit.routine import Routine
from tiga._jit.symbol import Layout, here, memory_of
from tiga._jit.tape import Tape
from tiga._trace.scope import user_line

_P = ParamSpec("_P")
_R = TypeVar("_R")

# Each level costs some twenty of Python's thousand frames.
MAX_DEPTH = 32

outside_dynamo = graph_break(
    "Tiga captures its branches, loops and solvers itself; allow the break"
)


def captured(function: Callable[Concatenate[Recorder, _P], _R]) -> Callable[_P, _R]:
    """Gives a function the recorder of the capture that is under way, or of one of its own."""

    @outside_dynamo
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if is_transformed():
            raise UnsupportedError(
                f"branches, loops and solvers (at {here()}) do not run under torch.func or torch's "
                "tracers; use torch.autograd.grad, which works to any order, or a Python loop"
            )
        capture = capturing()
        if capture is not None:
            return function(capture.recorder, *args, **kwargs)
        own = Capture()
        return own.run(functools.partial(function, own.recorder, *args, **kwargs))

    return call


@dataclass(slots=True)
class Body:
    routine: Routine
    outside: list[Tensor]
    """What the routine takes after its parameters."""
    structure: pytree.TreeSpec
    layouts: list[Layout]
    """Those of its results, each of which is contiguous and has new memory."""

    def describe(self) -> str:
        return describe(self.structure, self.layouts)


def describe(structure: pytree.TreeSpec, layouts: Sequence[Layout]) -> str:
    """Such as `(float32[3, 2], int64[])`."""
    texts = [f"{x}{'' if x.device.type == 'cpu' else f' on {x.device}'}" for x in layouts]
    return repr(structure.unflatten(texts)).replace("'", "")


def tensors_of(name: str, value: object) -> tuple[list[Tensor], pytree.TreeSpec]:
    leaves, structure = pytree.tree_flatten(value)
    for leaf in leaves:
        if not isinstance(leaf, Tensor) or leaf.layout is not torch.strided:
            kind = "a sparse tensor" if isinstance(leaf, Tensor) else repr(leaf)
            raise TypeError(
                f"{name} at {here()} is or holds {kind}; make it a dense tensor or a tuple of "
                "them (torch.tensor makes one from a number)"
            )
    return leaves, structure


def capture_body(
    recorder: Recorder, name: str, function: Callable[..., Any], parameters: Sequence[Layout] = ()
) -> Body:
    """Calls `function` once, on symbols for the parameters. None as its result means no tensors."""
    if len(recorder.tapes) > MAX_DEPTH:
        raise ValueError(
            f"branches and loops are nested {MAX_DEPTH} deep at {here()}, which is the limit; both "
            "branches of tg.cond are captured, so end a recursion in Python"
        )
    with recorder.body() as tape:
        line = user_line()
        result = function(*[tape.parameter(layout, line) for layout in parameters])
        leaves, structure = tensors_of(f"the result of {name}", () if result is None else result)
        results, taken = [], set()
        for leaf in map(recorder.checked, leaves):
            is_own = tape.owns(leaf) and memory_of(leaf) not in taken
            results.append(leaf if is_own else leaf.clone(memory_format=torch.contiguous_format))
            taken.add(memory_of(results[-1]))
        if parameters:  # a branch runs at most once
            _refuse_stale_reads(tape)
        with paused():
            routine = Routine(tape, results)
        outside, tape.outside = list(tape.outside.values()), {}
        return Body(routine, outside, structure, list(map(Layout.of, results)))


def _refuse_stale_reads(tape: Tape) -> None:
    stale = [call for memory, (_, call) in tape.read.items() if memory in tape.written]
    if stale:
        raise UnsupportedError(
            f"{stale[0]} reads the data of a tensor that the loop's body writes to, but "
            "the body is captured once and would keep the first value; make it part of the state"
        )


def operation_of(
    name: str,
    run: Callable[[Sequence[Tensor]], Sequence[Tensor]],
    outputs: Sequence[Layout],
    bodies: dict[str, Routine],
    writes: Sequence[int] = (),
    **attributes: object,
) -> Operation:
    """The node that runs some bodies, and has their effects."""
    has_effects = any(body.has_effects for body in bodies.values())
    return Operation(
        name,
        Kind.EFFECT if has_effects else Kind.OPAQUE,
        run,
        outputs,
        writes=tuple(writes),
        attributes=lambda: {key: str(value) for key, value in attributes.items()},
        bodies=bodies,
        runs_once=any(body.runs_once for body in bodies.values()),
    )


def require_callable(**functions: object) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(f"{name} is a {type(function).__name__}; pass a function")


def as_flag(name: str, value: object) -> Tensor:
    """A truth value as a bool tensor with no axes."""
    if isinstance(value, bool):
        return torch.tensor(value, device="cpu")
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} at {here()} is {value!r}; make it a bool, or a tensor of one")
    if value.numel() != 1:
        raise ValueError(
            f"{name} at {here()} has shape {tuple(value.shape)}; reduce it to one element, with "
            ".any() or .all(), or choose for each element with torch.where"
        )
    return (value.reshape(()) if value.dim() else value).to(torch.bool)
