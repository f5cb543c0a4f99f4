"""Traces one call of a kernel: `edge()`, the reducer and `node()`, into one program."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from tiga import _core
from tiga._arguments import Call, Fields, check_message
from tiga._trace.expr import Expr, Untraceable
from tiga._trace.operands import as_rows
from tiga._trace.row_count import RowCount
from tiga._trace.scope import Refusal, Scope, Trace, require_plain
from tiga._trace.value import SizeWatch, Traced

_T = TypeVar("_T")


@dataclass(slots=True)
class Recording:
    """A program and this call's arguments for it."""

    program: _core.Program
    names: tuple[str, ...]
    arguments: list[Tensor | float]
    # For each argument that is a field, its role and name.
    sources: list[tuple[str, str] | None]
    # How the outputs nest, unless there is just a tensor.
    structure: pytree.TreeSpec | None
    # Why `node()` is not in the program, whose output is then the aggregate.
    eager_node: Refusal | None
    reusable: bool


def record(call: Call) -> Recording | Refusal:
    """The call as a program, or why `edge()` cannot be one."""
    # With forward mode on here, finding it off means that the code entered an autograd.Function.
    forward_mode = torch._C._is_fwd_grad_enabled()
    torch._C._set_fwd_grad_enabled(True)
    try:
        tracer = _Tracer(call, watches_sizes=False)
        result = tracer.run()
        if not tracer.trace.wants_size_watch:
            return result
        with SizeWatch():
            return _Tracer(call, watches_sizes=True).run()
    finally:
        torch._C._set_fwd_grad_enabled(forward_mode)


class _Tracer:
    def __init__(self, call: Call, *, watches_sizes: bool) -> None:
        self.call = call
        sets = _core.Sets()
        if call.shared:
            src = dst = sets.add_domain("node")
        else:
            src, dst = sets.add_domain("src"), sets.add_domain("dst")
        edge = sets.add_domain("edge")
        to_src, to_dst = sets.add_relation(edge, src, dst, call.graph._topology.index_type)
        self.domains = {"src": src, "dst": dst, "edge": edge}
        self.maps = {"src": to_src, "dst": to_dst}
        self.trace = Trace(sets, watches_sizes=watches_sizes)
        self.inputs: dict[tuple[str, str], _core.Value] = {}
        self.sources: dict[int, tuple[str, str]] = {}

    def run(self) -> Recording | Refusal:
        try:
            return self._record()
        finally:
            self.trace.arguments.clear()  # a traced value that the user kept must not hold them

    def _record(self) -> Recording | Refusal:
        call, trace = self.call, self.trace
        edges = Scope(trace, "edge", self.domains["edge"], call.graph.num_edges)
        nodes = Scope(trace, "node", self.domains["dst"], call.graph.num_dst)
        message = _within(edges, call.edge, lambda: self._edge(edges))
        if isinstance(message, Refusal):
            return message
        aggregate = call.reducer._trace(message, self.maps["dst"], nodes)
        if call.node is None:
            return self._finish([aggregate], None, None)
        result = _within(nodes, call.node, lambda: self._node(nodes, aggregate))
        if isinstance(result, Refusal):
            return self._finish([aggregate], None, result)
        return self._finish(*result, None)

    def _edge(self, scope: Scope) -> Expr:
        call = self.call
        roles = [self._fields(scope, role) for role in ("src", "dst", "edge")]
        message = call.edge(*roles, **call.edge_params)
        if type(message) is Traced:
            return message._read(scope)
        return as_rows(scope, check_message(message, scope.rows))

    def _node(self, scope: Scope, aggregate: Expr) -> tuple[list[Expr], pytree.TreeSpec | None]:
        call = self.call
        assert call.node is not None
        result = call.node(self._fields(scope, "dst"), Traced.of(aggregate), **call.node_params)
        leaves, structure = (
            ([result], None) if type(result) is Traced else pytree.tree_flatten(result)
        )
        outputs = []
        for leaf in leaves:
            if type(leaf) is Traced:
                outputs.append(leaf._read(scope))
            elif isinstance(leaf, Tensor) and leaf.shape[:1] == (scope.rows,):
                outputs.append(as_rows(scope, leaf))
            else:
                raise Untraceable("it returns something that has no row for each node")
        if not outputs:
            raise Untraceable("it returns no tensor")
        return outputs, structure

    def _fields(self, scope: Scope, role: str) -> Fields:
        label = self.call.label(role)

        def read(name: str, tensor: Tensor) -> Tensor:
            scope.require_open()
            shape = tuple(tensor.shape)[1:]
            value = self.inputs.get((label, name))
            if value is None:
                try:
                    require_plain(tensor)
                    value = self.trace.bind(
                        f"{label}.{name}", tensor, self.domains[role], tensor.dtype, shape
                    )
                except Untraceable as declined:
                    scope.refuse(f"{role}.{name}", str(declined))
                self.inputs[label, name] = value
                self.sources[len(self.trace.arguments) - 1] = (label, name)
            gathered = scope.method == "edge" and role != "edge"
            if gathered:
                value = scope.builder.gather(value, self.maps[role])
            return Traced.of(Expr(scope, value, tensor.dtype, shape), writable=gathered)

        return self.call.fields(role, read)

    def _finish(
        self, outputs: list[Expr], structure: pytree.TreeSpec | None, eager_node: Refusal | None
    ) -> Recording:
        trace = self.trace
        values = [trace.builder.spread(output.value, output.scope.domain) for output in outputs]
        program, used = trace.builder.finish_pruned(values)
        return Recording(
            program,
            tuple([trace.names[index] for index in used]),
            [trace.arguments[index] for index in used],
            [self.sources.get(index) for index in used],
            structure,
            eager_node,
            trace.reusable and eager_node is None,
        )


def _within(scope: Scope, method: Callable[..., Any], run: Callable[[], _T]) -> _T | Refusal:
    """Runs the user's method. A refusal stands even if the code in between swallowed it."""
    try:
        result = run()
        if scope.outside_changed():
            raise Untraceable("it changes a tensor in place after using it with a traced value")
    except Untraceable as declined:
        return scope.refusal or _refusal_of(method, scope, str(declined))
    except Exception as error:
        if scope.refusal is not None:
            return scope.refusal
        if RowCount.__name__ not in str(error):  # as C code names an argument that it rejects
            raise
        place = traceback.extract_tb(error.__traceback__)[-1]
        count = f"the {scope.method} count"
        return Refusal(count, "it is used as a number", place.filename, place.lineno or 0)
    finally:
        scope.close()
    return scope.refusal or next(iter(scope.count_uses.values()), result)


def _refusal_of(method: Callable[..., Any], scope: Scope, reason: str) -> Refusal:
    code = getattr(method, "__code__", None)
    if code is None:
        return Refusal.here(f"{scope.method}()", reason)
    return Refusal(f"{scope.method}()", reason, code.co_filename, code.co_firstlineno)
