"""One torch call, split into its tensors and a hashable form of everything else."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

_SEQUENCES = (tuple, list, torch.Size)


class Form(NamedTuple):
    """A call without its tensors. Each argument is `(type, ...)`, since 1, 1.0 and True differ."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: tuple[tuple[str, Any], ...]

    @staticmethod
    def split(
        function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple["Form", list[Tensor]]:
        tensors: list[Tensor] = []
        positional = tuple([_hollow(x, tensors) for x in args])
        named = tuple([(name, _hollow(x, tensors)) for name, x in kwargs.items()])
        return Form(function, positional, named), tensors

    def filled(self, tensors: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        supply = iter(tensors)
        args = [_fill(x, supply) for x in self.args]
        return args, {name: _fill(x, supply) for name, x in self.kwargs}

    def call(self, tensors: Sequence[Any]) -> Any:
        args, kwargs = self.filled(tensors)
        return self.function(*args, **kwargs)

    @property
    def name(self) -> str:
        """`add` for `torch.add`, `x.add(y)` and `x + y` alike."""
        name = getattr(self.function, "__name__", None) or getattr(self.function, "name", "call")
        if name in ("__get__", "__set__"):
            owner = self.function.__self__  # type: ignore[attr-defined]
            name = getattr(owner, "fget", owner).__name__
        return str(name).strip("_") if str(name).startswith("__") else str(name)

    def attributes(self) -> dict[str, str]:
        """The arguments that hold no tensor, by name or position."""
        named = [*((str(i), x) for i, x in enumerate(self.args)), *self.kwargs]
        return {name: repr(_fill(x, iter(()))) for name, x in named if not _holds_tensor(x)}


def _hollow(x: Any, tensors: list[Tensor]) -> tuple[Any, ...]:
    kind = type(x)
    if isinstance(x, Tensor):
        tensors.append(x)
        return (Tensor,)
    if kind is float:
        return kind, x, math.copysign(1, x)
    if kind is slice:
        return kind, *[_hollow(part, tensors) for part in (x.start, x.stop, x.step)]
    if isinstance(x, _SEQUENCES):
        return list if isinstance(x, list) else tuple, *[_hollow(part, tensors) for part in x]
    return kind, x


def _fill(form: tuple[Any, ...], supply: Iterator[Any]) -> Any:
    kind = form[0]
    if kind is Tensor:
        return next(supply)
    if kind is slice:
        return slice(*[_fill(part, supply) for part in form[1:]])
    return kind([_fill(part, supply) for part in form[1:]]) if kind in _SEQUENCES else form[1]


def _holds_tensor(form: tuple[Any, ...]) -> bool:
    nests = form[0] is slice or form[0] in _SEQUENCES
    return form[0] is Tensor or (nests and any(map(_holds_tensor, form[1:])))


@dataclass(frozen=True, slots=True)
class Returns:
    """How a call's result is made of its operands and of its new tensors, the outputs."""

    structure: pytree.TreeSpec | None
    """None where the result is its one leaf."""
    leaves: tuple[tuple[str, Any], ...]
    """Each is an "operand" or an "output" and its position, or a "constant"."""

    @staticmethod
    def of(result: Any, operands: Sequence[Tensor]) -> tuple["Returns", list[Tensor]]:
        items, structure = pytree.tree_flatten(result)
        leaves: list[tuple[str, Any]] = []
        outputs: list[Tensor] = []
        for item in items:
            same = next((i for i, x in enumerate(operands) if x is item), None)
            if same is not None:
                leaves.append(("operand", same))
            elif isinstance(item, Tensor):
                leaves.append(("output", len(outputs)))
                outputs.append(item)
            else:
                leaves.append(("constant", item))
        return Returns(None if structure.is_leaf() else structure, tuple(leaves)), outputs

    def result(self, operands: Sequence[Tensor], outputs: Sequence[Tensor]) -> Any:
        pools = {"operand": operands, "output": outputs}
        items = [x if kind == "constant" else pools[kind][x] for kind, x in self.leaves]
        return items[0] if self.structure is None else self.structure.unflatten(items)

    def outputs(self, result: Any) -> list[Tensor]:
        items = [result] if self.structure is None else pytree.tree_leaves(result)
        return [x for x, (kind, _) in zip(items, self.leaves, strict=True) if kind == "output"]
