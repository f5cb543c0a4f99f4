"""A kernel's call, or a scatter's, as an operation."""

from collections.abc import Sequence

from torch import Tensor

from tiga import _core
from tiga._host.devices import Topology
from tiga._host.tensors import DTYPES
from tiga._jit.operation import Kind, Operation
from tiga._jit.symbol import Layout
from tiga._running.autograd import Function, Input
from tiga._running.compiled import Compiled


def describe(compiled: Compiled, graph: _core.AnyGraph, inputs: Sequence[Input]) -> Operation:
    """Its operands are the tensors among `inputs`. Only calls on graphs in memory fuse."""
    places = [i for i, x in enumerate(inputs) if isinstance(x, Tensor)]
    others = [i for i in range(len(inputs)) if i not in places]
    numbers = [x for x in inputs if not isinstance(x, Tensor)]
    arguments = tuple(map([*places, *others].index, range(len(inputs))))
    is_collective = isinstance(graph, _core.SplitGraph)
    call = type(compiled).__call__ if is_collective else Function.__call__

    def run(operands: Sequence[Tensor]) -> Sequence[Tensor]:
        values: list[Input] = [*operands, *numbers]
        return call(compiled, graph, [values[i] for i in arguments])

    def attributes() -> dict[str, str]:
        return {
            "num_src": str(graph.num_src),
            "num_dst": str(graph.num_dst),
            "num_edges": str(graph.num_edges),
        }

    rows = {"src": [graph.num_src], "dst": [graph.num_dst], "edge": [graph.num_edges], "": []}
    outputs = [
        Layout.dense([*rows[role], *shape], DTYPES[dtype], compiled.device.where)
        for role, dtype, shape in compiled.program.output_types
    ]
    kind = Kind.EFFECT if is_collective else Kind.OPAQUE
    operation = Operation(
        compiled.title, kind, run, outputs, attributes=attributes, runs_once=is_collective
    )
    if isinstance(graph, Topology) and not is_collective:
        operation.kind, operation.compiled, operation.topology = Kind.PROGRAM, compiled, graph
        operation.numbers, operation.arguments = numbers, arguments
    return operation
