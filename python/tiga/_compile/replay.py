"""Dynamo's record of a kernel's methods, as a kernel that Tiga's own tracer can compile."""

import dataclasses
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils import _pytree as pytree

from tiga import _core
from tiga._compile import marks
from tiga._graphs.graph import Graph
from tiga._host.symbolic import SymbolicGraph, is_symbolic, topology_of
from tiga._kernel import reference
from tiga._kernel.arguments import Call, FieldDict, bind
from tiga._kernel.message_passing import announce_fallback
from tiga._kernel.record import record
from tiga._kernel.variants import Variants
from tiga._reducers.custom import Reducer
from tiga._reducers.members import Members
from tiga._reducers.plain import Prod
from tiga._trace.scope import Refusal, draw_seeds
from tiga._trace.value import Traced

# Beside a traced value in one of these, a float that Dynamo has made a symbol stays one.
_ARITHMETIC = frozenset(
    getattr(operator, prefix + name)
    for name in ("add", "sub", "mul", "truediv")
    for prefix in ("", "i")
)
_SOURCE_LINE = re.compile(r'File "(.*)", line (\d+)')

# A back end runs a graph several times, and Dynamo may make it again for new sizes.
_variants = Variants()


def replayed(body: Callable[..., Any]) -> Callable[..., Any]:
    """What runs for the graph of `outline.call`'s body, or for the body if Dynamo gave up on it."""
    if not isinstance(body, fx.GraphModule):
        return body
    return lambda *arguments: Replay(body).run(*arguments)


class Replay(fx.Interpreter):
    """Runs the nodes of each method only when the tracer calls it, and skips the examples."""

    def __init__(self, module: fx.GraphModule) -> None:
        super().__init__(module, garbage_collect_values=False)
        self.extra_traceback = False
        self._calls: dict[str, list[list[fx.Node]]] = defaultdict(list)
        self._skipped: set[fx.Node] = set()
        self._latest: fx.Node | None = None
        inside: list[fx.Node] = []
        for node in module.graph.nodes:
            if node.target is marks.results:
                break
            if node.target is marks.enter:
                self._calls[node.args[0]].append(inside := [])
            if node.op not in ("placeholder", "get_attr"):
                self._skipped.add(node)
                inside.append(node)
            if node.target is marks.leave:
                inside = []

    def run_node(self, node: fx.Node) -> Any:
        if node in self._skipped:
            return _NOT_RUN
        if node.target is marks.results:
            call: Any = fx.map_arg(node.kwargs, self._value)
            return self.kernel(**call)
        return super().run_node(node)

    def _value(self, node: fx.Node) -> Any:
        """Sizes and numbers are computed where they are first needed, which may be anywhere."""
        if self.env[node] is _NOT_RUN:
            self._step(node)
        return self.env[node]

    def _step(self, node: fx.Node) -> None:
        if _writes_outside(node) and self.env[node] is not _NOT_RUN:
            return  # as a BatchNorm counts its batch: once, although a fallback runs it again
        args, kwargs = fx.map_arg((node.args, node.kwargs), self._value)
        self._latest = node
        traced = next((x for x in pytree.tree_leaves((args, kwargs)) if type(x) is Traced), None)
        if traced is not None:
            args, kwargs = fx.node.map_aggregate(
                (args, kwargs), lambda x: _beside(traced, x, node.target in _ARITHMETIC)
            )
        self.env[node] = getattr(self, node.op)(node.target, *_mutable((args, kwargs)))

    def method(self, name: str, call: int, arguments: Any, **roles: Any) -> Any:
        """Runs the record of one call of a method, or of its last if there were fewer."""
        first, *nodes, last = self._calls[name][: call + 1][-1]
        self.env[first] = pytree.tree_leaves(arguments)
        for node in nodes:
            if node.target is marks.field:
                self.env[node] = roles[str(node.args[0])][node.args[1]]
            else:
                self._step(node)
        return _mutable(fx.map_arg(last.args[0], self._value))

    def kernel(
        self,
        name: str,
        given: dict[str, FieldDict],
        members: Sequence[marks.Described],
        is_tuple: bool,
        **graph_parts: Any,
    ) -> list[Tensor]:
        def edge(src: Any, dst: Any, edge: Any) -> Any:
            return self.method("edge", 0, (), src=src, dst=dst, edge=edge)

        def node(dst: Any, aggregate: Any) -> Any:
            return self.method("node", 0, aggregate, dst=dst)

        graph, has_node = _graph(**graph_parts), "node" in self._calls
        bound, _ = bind(graph, *map(given.get, ("src", "dst", "edge", "ndata")))
        each = tuple(
            _Reducer(self, position) if settings is None else marks.builtin(kind, settings)
            for position, (kind, settings) in enumerate(members)
        )
        reducers = Members(name, each if is_tuple else each[0], has_node=has_node)
        call = Call(graph, bound, reducers, edge, node if has_node else None, {}, {})
        return [x for x in pytree.tree_leaves(self._result(name, call)) if isinstance(x, Tensor)]

    def _result(self, name: str, call: Call) -> Any:
        traced = record(call)
        if isinstance(traced, Refusal):
            refusal = self._located(traced)
            announce_fallback(name, _variants, refusal, call.graph)
            _require_traceable(name, call, refusal)
            return reference.run(call, edge_traced=False, node_traced=False)
        draw_seeds(traced.names, traced.arguments, traced.device.where)
        outputs = _variants.find(traced)(call.graph._topology, traced.arguments)
        if traced.eager_node is None:
            return list(outputs)
        assert traced.structure is not None
        return reference.run_node(call, traced.structure.unflatten(outputs), traced=False)

    def _located(self, refusal: Refusal) -> Refusal:
        """With the user's line that Dynamo noted, since that code is not running now."""
        lines = _SOURCE_LINE.findall((self._latest and self._latest.stack_trace) or "")
        if not lines:
            return refusal
        return dataclasses.replace(refusal, filename=lines[-1][0], line=int(lines[-1][1]))


_NOT_RUN = object()


class _Reducer(Reducer):
    def __init__(self, replay: Replay, position: int) -> None:
        super().__init__()
        self._replay, self._position = replay, position
        self._steps = 0

    def _run(self, name: str, call: int, *arguments: Any) -> Any:
        return self._replay.method(f"{name} {self._position}", call, arguments)

    def identity(self) -> Any:
        self._steps = 0
        return self._run("identity", 0)

    def lift(self, *messages: Tensor) -> Any:
        return self._run("lift", 0, *messages)

    def combine(self, left: Any, right: Any) -> Any:
        self._steps += 1  # the first may have a narrower state than the others
        return self._run("combine", self._steps - 1, left, right)

    def finalize(self, state: Any) -> Any:
        return self._run("finalize", 0, state)


def _graph(
    token: Tensor, sizes: Sequence[int], wide: bool, axes: int | None, device: torch.device
) -> Graph:
    if not is_symbolic(token):
        topology: Any = topology_of(token)
        return Graph(topology)
    graph = object.__new__(Graph)
    index_type = _core.DType.int64 if wide else _core.DType.int32
    topology = SymbolicGraph(
        token, sizes[0], sizes[1], sizes[2], index_type, device, marks.concrete(axes)
    )
    graph._bind(topology, {})
    return graph


def _writes_outside(node: fx.Node) -> bool:
    in_place = node.op == "call_method" and str(node.target).endswith("_")
    return in_place and all(operand.op == "placeholder" for operand in node.all_input_nodes)


def _beside(traced: Traced, x: Any, in_arithmetic: bool) -> Any:
    """An argument as the tracer takes it. A program fixes its feature shapes, but not its rows."""
    if in_arithmetic:
        return x if isinstance(x, torch.SymFloat) else marks.concrete(x)
    if isinstance(x, torch.SymInt) and statically_known_true(x == traced._expr.scope.rows):
        return traced.shape[0]
    return marks.concrete(x)


def _mutable(x: Any) -> Any:
    """With the lists and dicts that the user wrote, in the place of FX's frozen ones."""
    if isinstance(x, dict):
        return {key: _mutable(value) for key, value in x.items()}
    if isinstance(x, list):
        return list(map(_mutable, x))
    return tuple(map(_mutable, x)) if type(x) is tuple else x


def _require_traceable(name: str, call: Call, refusal: Refusal) -> None:
    """The eager forms of these reducers loop for as long as the longest row."""
    loops = any(isinstance(member, Reducer | Prod) for member in call.reducers._members)
    if loops and isinstance(call.graph._topology, SymbolicGraph):
        raise _core.UnsupportedError(
            f"{name} runs eagerly, because of {refusal}, and torch.compile cannot trace its "
            "reducer then; call it from a function marked @torch.compiler.disable"
        )
