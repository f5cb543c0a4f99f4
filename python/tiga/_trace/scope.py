"""The state of a trace: its builder, what its inputs are bound to, and why it may have failed."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import torch
from torch import Tensor

from tiga import _core
from tiga._host.symbolic import is_symbolic
from tiga._trace.expr import HALF_DTYPES, Expr, Untraceable, core_dtype, working_dtype

# Far above any real edge() or node(), and low enough to refuse a runaway loop within a second.
MAX_OPERATIONS = 20_000

LIBRARIES = (f"{Path(__file__).parents[1]}/", f"{Path(torch.__file__).parent}/")
_INT64 = range(-(2**63), 2**63)
_SEED = "seed"  # a field's name has its role in front


def user_line() -> tuple[str, int]:
    """The file and line of the innermost call from outside Tiga and torch."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(LIBRARIES):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


class StandIn(Tensor):
    """Stands for a plain tensor, which will be there by the time that a program runs."""


@dataclass(frozen=True)
class Refusal:
    """What could not be compiled, and the user's line that asked for it."""

    operation: str
    reason: str
    filename: str
    line: int
    in_reducer: bool = False

    @staticmethod
    def here(operation: str, reason: str) -> Refusal:
        return Refusal(operation, reason, *user_line())

    def __str__(self) -> str:
        return f"{self.operation} at {self.filename}:{self.line}: {self.reason}"


class Trace:
    """One program in the making, and this call's argument for each of its inputs."""

    def __init__(self, sets: _core.Sets, device: torch.device, *, watches_sizes: bool) -> None:
        self.device = device
        self.builder = _core.Builder(sets)
        self.arguments: list[Tensor | float] = []
        self.names: list[str] = []
        self.ids: Mapping[str, Tensor] | None = None
        """What stands for each "node" and "edge" in random numbers, if not its position."""
        self.operations = 0
        self.has_float32_products = False
        self.has_cuda_autocast = device.type == "cuda" and torch.is_autocast_enabled("cuda")
        self.grad_enabled = torch.is_grad_enabled()
        # Cleared once the program depends on more than the fields' types and Python's numbers.
        self.reusable = True
        # See `RowCount.__index__`.
        self.watches_sizes = watches_sizes
        self.wants_size_watch = False

    def bind(
        self,
        name: str,
        argument: Tensor | float,
        domain: _core.Domain,
        dtype: torch.dtype,
        shape: tuple[int, ...],
    ) -> _core.Value:
        """Adds an input. A half float is widened here, before any gather."""
        value = self.builder.add_input(domain, core_dtype(dtype), shape)
        if dtype in HALF_DTYPES:
            value = self.builder.cast(value, working_dtype(dtype))
        self.arguments.append(argument)
        self.names.append(name)
        return value


class Scope:
    """One run of `edge()` or `node()`, whose values have a row for each item of `domain`."""

    def __init__(self, trace: Trace, method: str, domain: _core.Domain, rows: int) -> None:
        self.trace = trace
        self.builder = trace.builder
        self.method = method
        self.domain = domain
        self.rows = rows
        self.open = True
        # Kept here, since the exception itself may be caught or rewrapped on its way up.
        self.refusal: Refusal | None = None
        # Where the row count was taken as an integer, and no torch call has accounted for it.
        self.count_uses: dict[tuple[int, int], Refusal] = {}
        self._outside: dict[tuple[int, bool], tuple[Tensor, int, _core.Value]] = {}

    def require_open(self) -> None:
        if not self.open:
            _core.refuse_ended(self.method)

    def refuse(self, operation: str, reason: str) -> NoReturn:
        self.require_open()
        self.refusal = self.refusal or Refusal.here(operation, reason)
        raise Untraceable(reason)

    def count(self, operation: str) -> None:
        """Admits one more operation."""
        self.require_open()
        # Autograd turns forward mode off around a Function's forward, and nothing else shows it.
        if not torch._C._is_fwd_grad_enabled():
            self.refuse("a custom autograd.Function", "its backward cannot be traced")
        self.trace.operations += 1
        if self.trace.operations > MAX_OPERATIONS:
            raise ValueError(
                f"{self.method}() reached {operation} after {MAX_OPERATIONS:,} traced operations, "
                "which is the limit; replace Python loops by operations along feature axes"
            )

    def constant(self, number: float, dtype: torch.dtype) -> Expr:
        """A number that is part of the program."""
        return Expr(self, self.builder.constant(number, working_dtype(dtype)), dtype, ())

    def number(self, number: float, dtype: torch.dtype) -> Expr:
        """A number that is an argument of the program, so that another needs no new one."""
        if isinstance(number, int) and not dtype.is_floating_point:
            if number not in _INT64:
                raise ValueError(f"the integer {number} does not fit in int64; pass a float")
            wide, number = torch.int64, int(number)
        else:
            wide = torch.float64
            number = number if isinstance(number, torch.SymFloat) else float(number)
        value = self.trace.bind("number", number, _core.UNIFORM, wide, ())
        return Expr(self, value, wide, ()).to(dtype)

    def uniform(self, shape: tuple[int, ...]) -> Expr:
        """Random float32 values in [0, 1), independent of all others. See `draw_seeds`."""
        self.trace.reusable = False
        seed = self.trace.bind(_SEED, 0, _core.UNIFORM, torch.int64, ())
        ids = (
            self.builder.item_id(self.domain, _core.DType.int64)
            if self.trace.ids is None
            else self.outside(self.trace.ids[self.method], by_row=True).value
        )
        return Expr(self, self.builder.random_uniform(seed, ids, shape), torch.float32, shape)

    def outside(self, tensor: Tensor, *, by_row: bool) -> Expr:
        """A tensor that the code got from elsewhere: one row an item, or the same for all."""
        shape = tuple(map(int, tensor.shape[1:] if by_row else tensor.shape))
        known = self._outside.get((id(tensor), by_row))
        if known is None:
            device = self.trace.device
            # As in torch, a scalar on the CPU may join tensors on any device.
            if tensor.device != device and not (tensor.is_cpu and tensor.dim() == 0):
                raise ValueError(
                    f"{self.method}() uses a tensor of shape {tuple(tensor.shape)} on "
                    f"'{tensor.device}', but the graph is on '{device}'; move it with "
                    f".to('{device}')"
                )
            require_plain(tensor)
            # Inference tensors do not count their writes, so only a copy is safe from them.
            argument = tensor.to(device, non_blocking=True, copy=tensor.is_inference())
            domain = self.domain if by_row else _core.UNIFORM
            value = self.trace.bind("tensor", argument, domain, tensor.dtype, shape)
            self.trace.reusable = False
            if argument is not tensor:
                return Expr(self, value, tensor.dtype, shape)
            known = self._outside[id(tensor), by_row] = (tensor, tensor._version, value)
        return Expr(self, known[2], tensor.dtype, shape)

    def placeholder(self, like: Expr) -> Expr:
        """Stands for a fold's state before each item. The finished program has no such input."""
        value = self.builder.add_input(self.domain, self.builder.dtype(like.value), like.shape)
        self.trace.arguments.append(0)
        self.trace.names.append("state")
        return Expr(self, value, like.dtype, like.shape)

    def outside_changed(self) -> bool:
        """Whether a tensor was written to after an operation had read it."""
        return any(tensor._version != version for tensor, version, _ in self._outside.values())

    def close(self) -> None:
        self.open = False
        self._outside.clear()


class Rows:
    """The extent of the row axis, which a program does not know."""

    __slots__ = ("scope",)

    def __init__(self, scope: Scope) -> None:
        self.scope = scope


def draw_seeds(names: Sequence[str], arguments: list[Tensor | float], device: torch.device) -> None:
    """Fills in the seeds of a program that is about to run, from torch's generator.

    Tracing draws nothing, so a trace that is repeated or given up leaves the generator as it was.
    A GPU's seeds stay there, so that a replayed CUDA graph draws anew.
    """
    for place, name in enumerate(names):
        if name == _SEED:
            arguments[place] = torch.randint(1 << 62, (), device=device)


def require_plain(tensor: Tensor) -> None:
    """Kernels read memory, so a tensor must mean what its memory holds."""
    if tensor.layout is not torch.strided:
        raise Untraceable(f"{tensor.layout} tensors are not compiled")
    stands_in = isinstance(tensor, StandIn) or is_symbolic(tensor)
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__ and not stands_in:
        raise Untraceable(f"{type(tensor).__name__} defines its own operations")
