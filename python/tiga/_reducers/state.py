"""The state of a user's reducer: its parts, and the shape and dtype that each settles on.

The compiled fold and the eager one share this, and so have the same types and the same errors.
"""

import functools
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import torch
from torch import Tensor

from tiga._core import describe_rows
from tiga._reducers.base import held
from tiga._reducers.custom import Reducer
from tiga._trace.expr import Shape
from tiga._trace.operands import number, result_type
from tiga._trace.value import Traced

Part: TypeAlias = Tensor | float


class Form(NamedTuple):
    """The type of one part of a state, in one row."""

    shape: Shape
    dtype: torch.dtype

    @staticmethod
    def of(rows: Tensor) -> "Form":
        return Form(tuple(rows.shape[1:]), rows.dtype)


# Gives a number, or a tensor with no row axis, a form and a row for each edge.
Repeat: TypeAlias = Callable[[Part, Form], Tensor]


class State:
    """Runs the methods of a reducer on lists of parts, and checks what they return."""

    def __init__(self, reducer: Reducer) -> None:
        self._reducer = reducer
        self._name = type(reducer).__name__
        self._identity = reducer.identity()
        self._first = self._parts("identity", self._identity)

    def first(self, forms: Sequence[Form], repeat: Repeat) -> list[Tensor]:
        pairs = zip(self._first, forms, strict=True)
        return [repeat(self._fitted("identity", part, form), form) for part, form in pairs]

    def lift(
        self, messages: Sequence[Tensor], rows: int, repeat: Repeat
    ) -> tuple[list[Tensor], list[Form]]:
        """The state of each edge alone, and the forms that it and the identity broadcast to."""
        parts = self._counted("lift", self._reducer.lift(*messages))
        # A number is shaped as the narrowest tensor beside it, and `combine` may then widen it.
        beside = [part for part in parts if _has_rows(part, rows)] or messages
        shapes = [Form.of(tensor).shape for tensor in beside if isinstance(tensor, Tensor)]
        narrowest = functools.reduce(_narrower, shapes)  # Dynamo traces no `min` with a key
        lifted, forms = [], []
        for first, part in zip(self._first, parts, strict=True):
            if isinstance(part, Tensor) and _has_rows(part, rows):
                lifted.append(part)
            elif isinstance(part, Tensor) and part.dim() > 0:
                self._refuse_rows("lift", part)
            else:
                form = Form(narrowest, _dtype_beside(part, beside))
                lifted.append(repeat(self._fitted("lift", part, form), form))
            own = tuple(first.shape) if isinstance(first, Tensor) else ()
            # A cell's state need not be as wide as its input.
            shape = _broadcast(own, Form.of(lifted[-1]).shape)
            forms.append(Form(own if shape is None else shape, result_type(first, lifted[-1])))
        return lifted, forms

    def combine(
        self, left: Sequence[Tensor], right: Sequence[Tensor], rows: int, repeat: Repeat
    ) -> list[Tensor]:
        forms = [Form.of(part) for part in left]
        result = self._reducer.combine(self._packed(left), self._packed(right))
        combined = []
        for part, form in zip(self._counted("combine", result), forms, strict=True):
            if isinstance(part, Tensor) and _has_rows(part, rows):
                combined.append(part)
            elif isinstance(part, Tensor) and part.dim() > 0:
                self._refuse_rows("combine", part)
            else:
                combined.append(repeat(self._fitted("combine", part, form), form))
        return combined

    def widened(self, forms: Sequence[Form], combined: Sequence[Tensor]) -> list[Form]:
        """The forms after a first `combine`, which may broadcast and promote the state."""
        settled = [Form.of(part) for part in combined]
        for index, (old, new) in enumerate(zip(forms, settled, strict=True)):
            if _broadcast(old.shape, new.shape) != new.shape:
                self._refuse_change(index, old, new)
        return settled

    def require_unchanged(self, forms: Sequence[Form], combined: Sequence[Tensor]) -> None:
        for index, (form, part) in enumerate(zip(forms, combined, strict=True)):
            if Form.of(part) != form:
                self._refuse_change(index, form, Form.of(part))

    def finalize(self, last: Sequence[Tensor], rows: int, read: Callable[[Tensor], Any]) -> Any:
        """The result, with `read` applied to each of its tensors."""
        result = self._reducer.finalize(self._packed(last))
        parts = _listed(result)
        for part in parts or [result]:
            if not isinstance(part, Tensor):
                raise TypeError(
                    f"{self._name}.finalize() returned a {type(part).__name__}; return a tensor "
                    "with a row for each node, or a tuple of them"
                )
            if not _has_rows(part, rows):
                self._refuse_rows("finalize", part)
        return _packed_like(result, [read(part) for part in parts])

    def _packed(self, parts: Sequence[Tensor]) -> Any:
        return _packed_like(self._identity, parts)

    def _parts(self, method: str, state: object) -> list[Part]:
        parts = _listed(state)
        for part in parts or [state]:
            if not isinstance(part, Tensor | numbers.Real):
                raise TypeError(
                    f"{self._name}.{method}() gave a {type(part).__name__} as state; return a "
                    "number, a tensor, or one flat tuple of them"
                )
        return [part if isinstance(part, Tensor) else number(part) for part in parts]

    def _counted(self, method: str, state: object) -> list[Part]:
        parts = self._parts(method, state)
        if len(parts) != len(self._first):
            raise ValueError(
                f"the state of {self._name} changes its number of parts, from {len(self._first)} "
                f"in identity() to {len(parts)} in {method}(); return as many from each"
            )
        return parts

    def _fitted(self, method: str, part: Part, form: Form) -> Part:
        if isinstance(part, Tensor):
            return part
        return held(f"a number from {self._name}.{method}()", part, form.dtype)

    def _refuse_rows(self, method: str, part: Tensor) -> NoReturn:
        raise ValueError(
            f"{self._name}.{method}() returned shape {tuple(part.shape)}; return one row for each "
            "row of its arguments"
        )

    def _refuse_change(self, index: int, old: Form, new: Form) -> NoReturn:
        which = f"part {index} of the state" if len(self._first) > 1 else "the state"
        before, after = (describe_rows("edge", form.shape) for form in (old, new))
        change = f"shape, from {before} to {after}"
        if before == after:
            change = f"dtype, from {old.dtype} to {new.dtype}"
        raise ValueError(
            f"{which} of {self._name} changes {change}; combine() must return the shape and dtype "
            "of its left argument"
        )


def _listed(state: Any) -> list[Any]:
    return list(state) if isinstance(state, tuple | list) else [state]


def _packed_like(model: object, parts: Sequence[Any]) -> Any:
    if not isinstance(model, tuple | list):
        return parts[0]
    return getattr(model, "_make", tuple)(parts)  # a named tuple keeps its names


def _has_rows(part: Part, rows: int) -> bool:
    return type(part) is Traced or (isinstance(part, Tensor) and part.shape[:1] == (rows,))


def _dtype_beside(part: Part, others: Sequence[Part]) -> torch.dtype:
    """A number takes the precision of floats, but not the range of integers: it may be a count."""
    if isinstance(part, Tensor | bool):
        return result_type(part)
    return result_type(part, *(other for other in others if result_type(other).is_floating_point))


def _narrower(a: Shape, b: Shape) -> Shape:
    if len(a) != len(b):
        return b if len(b) < len(a) else a
    return b if math.prod(b) < math.prod(a) else a


def _broadcast(a: Shape, b: Shape) -> Shape | None:
    """As `torch.broadcast_shapes`, but None for shapes that do not broadcast."""
    rank = max(len(a), len(b))
    pairs = list(zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True))
    if any(x != y and 1 not in (x, y) for x, y in pairs):
        return None
    return tuple(y if x == 1 else x for x, y in pairs)
