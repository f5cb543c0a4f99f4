"""A kernel's `reducer`, one or a tuple: which messages each gets, and where its result goes."""

import dataclasses
import functools
import inspect
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from tiga import _core
from tiga._reducers import fold
from tiga._reducers.base import BuiltinReducer, packed
from tiga._reducers.custom import Reducer, check_complete
from tiga._trace.expr import Expr
from tiga._trace.scope import Refusal, Scope

Member: TypeAlias = BuiltinReducer | Reducer


class ReducerTuple(nn.Module):
    """Stands for a tuple that holds modules, and registers each under its position."""

    def __init__(self, members: tuple[Member, ...]) -> None:
        super().__init__()
        self._length = len(members)
        for position, member in enumerate(members):
            setattr(self, str(position), member)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Member]:
        return (getattr(self, str(position)) for position in range(self._length))

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]


def as_module(reducer: object) -> nn.Module | None:
    """What a kernel registers for this value of its `reducer`, if anything."""
    if isinstance(reducer, tuple) and any(isinstance(member, Reducer) for member in reducer):
        return ReducerTuple(reducer)
    return reducer if isinstance(reducer, Reducer | ReducerTuple) else None


class Members:
    """The checked reducers of the kernel class `owner`."""

    __slots__ = ("_is_tuple", "_members")

    def __init__(self, owner: str, reducer: Any, *, has_node: bool) -> None:
        self._is_tuple = isinstance(reducer, tuple | ReducerTuple) and len(reducer) > 0
        self._members: tuple[Member, ...] = tuple(reducer) if self._is_tuple else (reducer,)
        for position, member in enumerate(self._members):
            if isinstance(member, Reducer):
                check_complete(member)
            elif not isinstance(member, BuiltinReducer):
                found = f"{member.__name__}, not called" if _is_maker(member) else repr(member)
                raise TypeError(
                    f"{owner}.reducer{f'[{position}]' if self._is_tuple else ''} is {found}; "
                    "set it to a reducer, such as tg.sum(), or to one flat tuple of them"
                )
        if has_node and not any(map(_reduces, self._members)):
            raise TypeError(
                f"{owner} has a node(), but its reducer gives one row an edge and so no aggregate; "
                "remove node(), or reduce"
            )

    def deal(self, returned: Any) -> list[Sequence[Any]]:
        """The messages of each member, from what `edge()` returned."""
        if not self._is_tuple:
            return [_messages(self._members[0], returned, "its reducer")]
        if not isinstance(returned, tuple | list) or len(returned) != len(self._members):
            raise TypeError(
                f"edge() returned {_describe(returned)}, but its reducer is a tuple of "
                f"{len(self._members)}; return one message for each, as a nested pair for "
                "online_softmax"
            )
        return [
            _messages(member, returned[position], f"reducer[{position}]")
            for position, member in enumerate(self._members)
        ]

    def trace(
        self, dealt: Sequence[Sequence[Expr]], to_dst: _core.Map, nodes: Scope
    ) -> list[Any] | Refusal:
        """Each member's result in the program, or why one of them cannot be compiled."""
        results = []
        for member, messages in zip(self._members, dealt, strict=True):
            if isinstance(member, BuiltinReducer):
                result = member._trace(messages, to_dst, nodes)
            elif isinstance(result := fold.trace(member, messages, to_dst, nodes), Refusal):
                return dataclasses.replace(result, in_reducer=True)
            results.append(result)
        return results

    def eager(self, dealt: Sequence[Sequence[Tensor]], dst: Tensor, num_dst: int) -> list[Any]:
        return [
            _accumulate(member, messages, dst, num_dst)
            if isinstance(member, BuiltinReducer)
            else fold.eager(member, messages, dst, num_dst)
            for member, messages in zip(self._members, dealt, strict=True)
        ]

    def without_node(self, results: Sequence[Any]) -> Any:
        """What the call returns if there is no `node()`."""
        return tuple(results) if self._is_tuple else results[0]

    def aggregate(self, results: Sequence[Any]) -> Any:
        """What `node()` gets."""
        return packed(self._select(results, reduced=True))

    def with_node(self, results: Sequence[Any], of_node: Any) -> Any:
        """What the call returns, once `node()` has given `of_node`."""
        return packed([of_node, *self._select(results, reduced=False)])

    def _select(self, results: Sequence[Any], *, reduced: bool) -> list[Any]:
        pairs = zip(self._members, results, strict=True)
        return [result for member, result in pairs if _reduces(member) is reduced]


def _is_maker(member: object) -> bool:
    return inspect.isroutine(member) or inspect.isclass(member)


def _reduces(member: Member) -> bool:
    return isinstance(member, Reducer) or member._reduces


def _messages(member: Member, returned: Any, label: str) -> Sequence[Any]:
    messages = returned if isinstance(returned, tuple | list) and returned else [returned]
    if isinstance(member, Reducer) or len(messages) == len(member._takes):
        return messages
    wanted = "one tensor (torch.cat makes one from several)"
    if len(member._takes) > 1:
        wanted = f"({', '.join(member._takes)})"
    raise TypeError(f"edge() returned {_describe(returned)} for {label}; return {wanted}")


def _describe(returned: object) -> str:
    if isinstance(returned, tuple | list):
        return f"a {type(returned).__name__} of {len(returned)}"
    return "one tensor" if isinstance(returned, Tensor) else f"a {type(returned).__name__}"


def _accumulate(
    member: BuiltinReducer, messages: Sequence[Tensor], dst: Tensor, num_dst: int
) -> Tensor:
    """The eager result. Half floats accumulate in float32."""
    dtype = functools.reduce(torch.promote_types, [message.dtype for message in messages])
    if dtype not in (torch.float16, torch.bfloat16):
        return member._eager(messages, dst, num_dst)
    result = member._eager([message.float() for message in messages], dst, num_dst)
    return result.to(dtype) if result.is_floating_point() else result
