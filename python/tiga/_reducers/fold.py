"""A user's reducer, traced into a program or run eagerly."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tiga import _core
from tiga._reducers.custom import Reducer
from tiga._reducers.state import Form, Part, State
from tiga._trace.expr import Expr
from tiga._trace.method import read_rows, within
from tiga._trace.scope import Refusal, Scope
from tiga._trace.value import Traced


def trace(reducer: Reducer, messages: Sequence[Expr], to_dst: _core.Map, nodes: Scope) -> Any:
    """The result as an `Expr` or a tuple of them, or a `Refusal`."""
    state, name = State(reducer), type(reducer).__name__
    edges, nodes = _another(messages[0].scope), _another(nodes)
    inputs = [_traced(edges, message) for message in messages]
    last = within(edges, name, reducer.combine, lambda: _trace_fold(state, inputs, to_dst, edges))
    if isinstance(last, Refusal):
        return last
    parts = [_traced(nodes, part) for part in last]
    read = functools.partial(read_rows, nodes)
    return within(nodes, name, reducer.finalize, lambda: state.finalize(parts, nodes.rows, read))


def _another(scope: Scope) -> Scope:
    return Scope(scope.trace, scope.method, scope.domain, scope.rows)


def _traced(scope: Scope, expr: Expr) -> Tensor:
    return Traced.of(Expr(scope, expr.value, expr.dtype, expr.shape))


def _trace_fold(
    state: State, messages: Sequence[Tensor], to_dst: _core.Map, edges: Scope
) -> list[Expr]:
    def repeat(part: Part, form: Form) -> Tensor:
        if isinstance(part, Tensor):
            value = edges.outside(part.to(edges.trace.device), by_row=False).to(form.dtype)
        else:
            value = edges.number(part, form.dtype)
        return Traced.of(value.broadcast(form.shape))

    def read(parts: Sequence[Tensor]) -> list[Expr]:
        return [read_rows(edges, part) for part in parts]

    def step(forms: Sequence[Form]) -> tuple[list[Expr], list[Expr], list[Tensor]]:
        first = read(state.first(forms, repeat))
        before = [edges.placeholder(part) for part in first]
        left, right = ([Traced.of(part) for part in side] for side in (before, lifted))
        return first, before, state.combine(left, right, edges.rows, repeat)

    parts, guessed = state.lift(messages, edges.rows, repeat)
    lifted = read(parts)
    first, before, after = step(guessed)
    if (forms := state.widened(guessed, after)) != guessed:
        first, before, after = step(forms)
        state.require_unchanged(forms, after)
    values = ([part.value for part in side] for side in (first, before, read(after)))
    last = edges.builder.reduce_fold(to_dst, *values)
    return [Expr(edges, value, f.dtype, f.shape) for value, f in zip(last, forms, strict=True)]


def eager(reducer: Reducer, messages: Sequence[Tensor], dst: Tensor, num_dst: int) -> Any:
    """Folds all rows at once: step k takes the k-th edge of each row that has one."""
    state = State(reducer)
    lifted, forms = state.lift(_copies(messages), len(dst), _repeater(dst))
    with torch.no_grad():
        forms = state.widened(forms, _step(state, state.first(forms, _repeater(dst)), lifted))
        state.require_unchanged(forms, _step(state, state.first(forms, _repeater(dst)), lifted))

    places, edges, counts = _schedule(dst, num_dst)
    running, finished = state.first(forms, _repeater(places)), []
    for right in zip(*(torch.split(part[edges], counts) for part in lifted), strict=True):
        count = len(right[0])
        if count < len(running[0]):
            finished.append([part[count:] for part in running])
        running = _step(state, [part[:count] for part in running], right)
        state.require_unchanged(forms, running)
    last = [torch.cat(pieces)[places] for pieces in zip(running, *finished[::-1], strict=True)]
    return state.finalize(last, num_dst, Tensor.clone)


def _schedule(dst: Tensor, num_dst: int) -> tuple[Tensor, Tensor, list[int]]:
    """Each row's place, the edges step by step, and how many each step takes.

    Longer rows come first, so those that are still running are always a prefix. Without edges
    there is one empty step, which ties the result to the messages for autograd.
    """
    places = torch.bincount(dst, minlength=num_dst).argsort(descending=True).argsort()
    rows, edges = torch.sort(places[dst], stable=True)
    steps = torch.arange(len(rows), device=rows.device) - torch.searchsorted(rows, rows)
    return places, edges[steps.argsort(stable=True)], torch.bincount(steps, minlength=1).tolist()


def _repeater(like: Tensor) -> Callable[[Part, Form], Tensor]:
    """What repeats a part of a state for each row of `like`, on its device."""

    def repeat(part: Part, form: Form) -> Tensor:
        one = torch.as_tensor(part, dtype=form.dtype, device=like.device)
        return one.expand(len(like), *form.shape).clone()

    return repeat


def _step(state: State, left: Sequence[Tensor], right: Sequence[Tensor]) -> list[Tensor]:
    return state.combine(_copies(left), _copies(right), len(right[0]), _repeater(right[0]))


def _copies(tensors: Sequence[Tensor]) -> list[Tensor]:
    """A method may write to its arguments."""
    return [tensor.clone() for tensor in tensors]
