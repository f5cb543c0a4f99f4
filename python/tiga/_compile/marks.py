"""Calls that Dynamo records without looking inside, to mark what its trace of a kernel means.

Their bodies run only on Dynamo's fake tensors, and give examples of the right shape and dtype.
`replay` gives each its real meaning.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import unset_fake_temporarily

from tiga._compile.operators import recorded
from tiga._host.untransformed import untransformed
from tiga._reducers.base import BuiltinReducer
from tiga._reducers.members import Members

# The name of a reducer's class and, for a built-in one, its settings.
Described: TypeAlias = tuple[str, tuple[Any, ...] | None]


def builtin(name: str, settings: Sequence[Any]) -> BuiltinReducer:
    kind: Any = next(kind for kind in BuiltinReducer.__subclasses__() if kind.__name__ == name)
    reducer: BuiltinReducer = kind(*map(concrete, settings))
    return reducer


def concrete(x: Any) -> Any:
    """A symbol as its value, on which the compiled function then has a guard."""
    if isinstance(x, torch.SymFloat):
        return float(x)
    return int(x) if isinstance(x, torch.SymInt) else x


@recorded
def example(shape: Sequence[int], dtype: torch.dtype, sources: Sequence[Tensor]) -> Tensor:
    """It requires a gradient, or is batched, if a value computed from `sources` would."""
    total = sum((x.sum() for x in sources[1:]), sources[0].sum())
    return total.to(dtype).expand(shape).clone(memory_format=torch.contiguous_format)


@recorded
def reduced(reducer: Described, rows: int, messages: Sequence[Tensor]) -> Tensor:
    """An example of a built-in reducer's result."""
    assert reducer[1] is not None
    forms = [([1, *map(int, x.shape[1:])], x.dtype) for x in messages]
    one = _on_one_edge(builtin(reducer[0], reducer[1]), forms)
    return example((rows, *one.shape[1:]), one.dtype, messages)


@untransformed
def _on_one_edge(reducer: BuiltinReducer, forms: list[tuple[list[int], torch.dtype]]) -> Tensor:
    with unset_fake_temporarily():
        messages = [torch.zeros(shape, dtype=dtype, device="cpu") for shape, dtype in forms]
        dst = torch.zeros(1, dtype=torch.int64, device="cpu")
        result: Tensor = Members("", reducer, has_node=False).eager([messages], dst, 1)[0]
    return result


@recorded
def enter(method: str, arguments: Sequence[Tensor]) -> list[Tensor]:
    """Begins a call of one of the user's methods, and gives the tensors among its arguments."""
    return [x.clone() for x in arguments]


@recorded
def field(role: str, name: str, rows: int, bound: Tensor) -> Tensor:
    """`src.x` and the like."""
    return example((rows, *bound.shape[1:]), bound.dtype, [bound])


@recorded
def leave(returned: Any) -> None:
    """Ends the call of a method."""


@recorded
def results(examples: Sequence[Tensor], **call: Any) -> list[Tensor]:
    """The tensors that the kernel returns. `call` has the arguments of `Replay.kernel`."""
    return [x.clone(memory_format=torch.contiguous_format) for x in examples]
