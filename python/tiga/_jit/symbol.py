"""What a captured function holds in the place of the tensors that it computes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.utils._pytree import tree_leaves

from tiga._core import UnsupportedError
from tiga._trace.scope import StandIn, user_line

if TYPE_CHECKING:
    from tiga._jit.tape import Tape


class Layout(NamedTuple):
    """All that an operation's meaning can depend on, short of the data."""

    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    """None for a sparse tensor."""
    dtype: torch.dtype
    device: torch.device

    @staticmethod
    def of(tensor: Tensor) -> Layout:
        if type(tensor) is Symbol:
            return tensor._layout
        strides = tensor.stride() if tensor.layout is torch.strided else None
        return Layout(tuple(tensor.shape), strides, tensor.dtype, tensor.device)

    @staticmethod
    def dense(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Layout:
        strides = [1] * len(shape)
        for axis in range(len(shape) - 1, 0, -1):
            strides[axis - 1] = strides[axis] * max(shape[axis], 1)
        return Layout(tuple(shape), tuple(strides), dtype, device)

    def densified(self) -> Layout:
        return Layout.dense(self.shape, self.dtype, self.device)

    def is_row_major(self) -> bool:
        """Whether its axes lie in order, so that torch's results from it are contiguous."""
        if self.strides is None:
            return False
        steps = [step for step, n in zip(self.strides, self.shape, strict=True) if step and n > 1]
        return steps == sorted(steps, reverse=True)

    def __str__(self) -> str:
        return f"{str(self.dtype).removeprefix('torch.')}{list(self.shape)}"


class Symbol(StandIn):
    """A value on a tape. Writing to one in place may rebind it to another."""

    _layout: Layout
    _tape: Tape
    _slot: int
    _memory: Hashable
    _line: tuple[str, int]
    _value: Tensor | None = None
    """Set if its tape has run before the capture's end."""

    @staticmethod
    def on(tape: Tape, slot: int, memory: Hashable, line: tuple[str, int]) -> Symbol:
        layout = tape.layouts[slot]
        symbol = Tensor._make_wrapper_subclass(
            Symbol, layout.shape, layout.strides, dtype=layout.dtype, device=layout.device
        )
        vars(symbol).update(_layout=layout, _tape=tape, _slot=slot, _memory=memory, _line=line)
        return symbol

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> NoReturn:
        """A capture takes each call before it gets here."""
        raise next(x for x in tree_leaves((args, kwargs)) if type(x) is Symbol)._escaped()

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> NoReturn:
        raise UnsupportedError(
            f"{func} at {here()} is called from C++ on a traced tensor, which holds no data; "
            "make that call outside the captured function"
        )

    def _escaped(self) -> ValueError:
        return ValueError(
            f"the traced tensor made at {self._line[0]}:{self._line[1]} is used at {here()}, "
            "outside the capture that made it, where it holds no data; return it from the "
            "function, branch or loop body, as a tensor or in a tuple, list or dict"
        )

    def __repr__(self) -> str:  # type: ignore[override]
        return f"traced({self._layout})"

    def __format__(self, format_spec: str) -> str:
        return repr(self)


def memory_of(tensor: Tensor) -> Hashable:
    """The same for a tensor and all its views."""
    if type(tensor) is Symbol:
        return tensor._memory
    has_storage = not is_lazy(tensor) and tensor.layout is torch.strided
    address = tensor.untyped_storage().data_ptr() if has_storage else 0
    return address or ("of its own", id(tensor))


def here() -> str:
    return "{}:{}".format(*user_line())
