"""The table of operations: which rule gives the meaning of each torch function."""

import enum
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Result(enum.Enum):
    """What torch's result shares with the first argument, which decides what writes mean."""

    FRESH = enum.auto()
    VIEW = enum.auto()
    OVERLAPPING = enum.auto()  # a view whose elements may share memory with each other
    CONVERTED = enum.auto()  # the argument itself if the rule returns it, and otherwise fresh


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    function: Callable[..., Any]
    result: Result
    mixed: bool
    broadcasts: bool
    in_place: bool
    random: bool

    def takes(self, args: list[Any], kwargs: dict[str, Any]) -> bool:
        try:
            inspect.signature(self.function).bind(*args, **kwargs)
        except TypeError:
            return False
        return True


FUNCTIONS: dict[object, Rule] = {}
METHODS: dict[str, Rule] = {}

_NAMESPACES = {
    "torch": torch,
    "Tensor": torch.Tensor,
    "F": torch.nn.functional,
    "linalg": torch.linalg,
    "special": torch.special,
}


def is_pure(entry: Rule | None) -> bool:
    """Whether an operation is known to give the same result every time, on real tensors too."""
    return entry is not None and not entry.random


def rule(
    names: str,
    *,
    result: Result = Result.FRESH,
    mixed: bool = False,
    broadcasts: bool = False,
    random: bool = False,
) -> Callable[[_Function], _Function]:
    """Enters a function as the meaning of each of the space-separated `names`.

    A name such as `F.relu` is one function. A bare one is the torch function and the method,
    where they exist. Each brings its in-place forms.

    The function has torch's parameter names, and exactly those that it honours: a call with any
    other is not compiled. It gets an `Expr` for each traced value, and other arguments as they
    are. The first is an `Expr` unless the rule is `mixed`, as one that `broadcasts` its operands
    against each other always is. It raises `Untraceable` to decline. A `random` one stands for a
    function that draws from torch's generator.
    """

    def enter(function: _Function) -> _Function:
        for name in names.split():
            prefix, _, stem = name.rpartition(".")
            writing = f"__i{stem[2:]}" if stem.startswith("__") else f"{stem}_"
            spellings = [stem, writing] if result is Result.FRESH else [stem]
            entries = [
                (space, spelling)
                for space in ([prefix] if prefix else ["torch", "Tensor"])
                for spelling in spellings
                if inspect.isroutine(getattr(_NAMESPACES[space], spelling, None))
            ]
            assert entries, f"torch has no {name}"
            for space, spelling in entries:
                label, takes_outside = f"{space}.{spelling}", mixed or broadcasts
                in_place = spelling in (writing, "__setitem__", f"{stem.rstrip('_')}_")
                entry = Rule(label, function, result, takes_outside, broadcasts, in_place, random)
                FUNCTIONS[getattr(_NAMESPACES[space], spelling)] = entry
                if space == "Tensor":
                    METHODS[spelling] = entry
        return function

    return enter
