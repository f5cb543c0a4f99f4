"""Traces one call of a kernel: `edge()`, the reducer and `node()`, into one program."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from tiga import _core
from tiga._host.devices import Device
from tiga._kernel.arguments import Call, Fields, check_message
from tiga._kernel.geometry_fields import as_given
from tiga._trace.expr import Expr, Untraceable
from tiga._trace.method import read_rows, within
from tiga._trace.scope import Refusal, Scope, Trace, require_plain
from tiga._trace.value import SizeWatch, Traced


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
    # Why `node()` is not in the program, whose outputs are then each reducer's result.
    eager_node: Refusal | None
    reusable: bool
    device: Device
    # Whether there is a float32 product whose factors may not be rounded to TF32.
    full_precision: bool


def record(call: Call) -> Recording | Refusal:
    """The call as a program, or why `edge()` and its reducer cannot be one."""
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
        index_type = call.graph._topology.index_type
        to_src, to_dst = sets.add_relation(edge, src, dst, index_type, call.graph._axes)
        self.domains = {"src": src, "dst": dst, "edge": edge}
        self.maps = {"src": to_src, "dst": to_dst}
        self.trace = Trace(sets, call.graph.device, watches_sizes=watches_sizes)
        self.trace.ids = call.graph._ids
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
        dealt = within(edges, "edge()", call.edge, lambda: self._edge(edges))
        if isinstance(dealt, Refusal):
            return dealt
        results = call.reducers.trace(dealt, self.maps["dst"], nodes)
        if isinstance(results, Refusal):
            return results
        if call.node is None:
            return self._finish(call.reducers.without_node(results), None)
        aggregate = call.reducers.aggregate(results)
        of_node = within(nodes, "node()", call.node, lambda: self._node(nodes, aggregate))
        if isinstance(of_node, Refusal):
            return self._finish(results, of_node)
        return self._finish(call.reducers.with_node(results, of_node), None)

    def _edge(self, scope: Scope) -> list[list[Expr]]:
        call = self.call
        ends = [self._fields(scope, role) for role in ("src", "dst", "edge")]
        roles = as_given(ends)
        return [
            [read_rows(scope, check_message(message, scope.rows)) for message in messages]
            for messages in call.reducers.deal(call.edge(*roles, **call.edge_params))
        ]

    def _node(self, scope: Scope, aggregate: Any) -> Any:
        """The result of `node()`, with an `Expr` for each tensor."""
        call = self.call
        assert call.node is not None

        def traced(part: Expr) -> Traced:
            return Traced.of(Expr(scope, part.value, part.dtype, part.shape))

        def read(leaf: object) -> Expr:
            if type(leaf) is Traced or (
                isinstance(leaf, Tensor) and leaf.shape[:1] == (scope.rows,)
            ):
                return read_rows(scope, leaf)
            raise Untraceable("it returns something that has no row for each node")

        alone = type(aggregate) is Expr
        given = traced(aggregate) if alone else pytree.tree_map(traced, aggregate)
        result = call.node(self._fields(scope, "dst"), given, **call.node_params)
        if type(result) is Traced:
            return read(result)
        if not pytree.tree_leaves(result):
            raise Untraceable("it returns no tensor")
        return pytree.tree_map(read, result)

    def _fields(self, scope: Scope, role: str) -> Fields:
        label = self.call.label(role)

        def read(name: str, tensor: Tensor) -> Tensor:
            scope.require_open()
            shape = tuple(map(int, tuple(tensor.shape)[1:]))
            value = self.inputs.get((label, name))
            if self.call.is_offset(role, name):
                value = scope.builder.offset(self.domains[role], *shape)
            elif value is None:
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

    def _finish(self, result: Any, eager_node: Refusal | None) -> Recording:
        trace, device = self.trace, self.call.graph._device
        outputs, structure = (
            ([result], None) if type(result) is Expr else pytree.tree_flatten(result)
        )
        values = [trace.builder.spread(output.stored(), output.scope.domain) for output in outputs]
        program, used = trace.builder.finish_pruned(values)
        return Recording(
            program,
            tuple([trace.names[index] for index in used]),
            [trace.arguments[index] for index in used],
            [self.sources.get(index) for index in used],
            structure,
            eager_node,
            trace.reusable and eager_node is None,
            device,
            trace.has_float32_products and not device.allows_tf32(),
        )
