"""The stages of a captured call as text, as a picture and as a list of nodes."""

import textwrap
from collections.abc import Iterator, Sequence
from types import MappingProxyType

import torch

from tiga import _core
from tiga._host.devices import CPU
from tiga._jit.recorder import Stage
from tiga._jit.routine import Routine, Step
from tiga._jit.symbol import Layout
from tiga._jit.tape import Node
from tiga._running.compiled import DataflowNode, printable

# The operations of a step that its heading names.
_MOST_NAMED = 12


def _place(line: tuple[str, int]) -> str:
    return f"{line[0]}:{line[1]}"


def _node(
    op: str, layouts: Sequence[Layout], attrs: dict[str, str], **edges: object
) -> DataflowNode:
    """A node with no output, such as a write, has an empty shape and no dtype of interest."""
    first = layouts[0] if layouts else Layout((), (), torch.bool, CPU)
    return DataflowNode(
        op=op,
        shape=first.shape,
        dtype=first.dtype,
        outputs=tuple((x.shape, x.dtype) for x in layouts),
        attrs=MappingProxyType(attrs),
        device=first.device,
        **edges,  # type: ignore[arg-type]
    )


def _about(stage: Stage, origin: int) -> tuple[str, Sequence[Layout], dict[str, str]]:
    routine, inputs = stage.routine, stage.routine.plan.inputs
    if origin >= len(inputs):
        node = routine.nodes[origin - len(inputs)]
        operation = node.operation
        written = [routine.layouts[node.inputs[i]] for i in operation.writes]
        attrs = {**operation.attributes(), "line": _place(node.line)}
        return operation.name, operation.outputs or written, attrs
    slot = inputs[origin]
    if slot in routine.layouts:
        return "input", [routine.layouts[slot]], {"name": stage.names.get(slot, "tensor")}
    number = routine.numbers[slot]
    dtype = torch.float64 if isinstance(number, float) else torch.int64
    return "input", [Layout((), (), dtype, CPU)], {"name": "number", "value": repr(number)}


def _listed(stages: Sequence[Stage], fused: bool) -> tuple[list[DataflowNode], set[int]]:
    """The nodes, and the positions of the results. A stage follows the call that ended the last."""
    nodes: list[DataflowNode] = []
    results: set[int] = set()
    steps = 0
    for stage in stages:
        plan, first = stage.routine.plan, len(nodes)
        entries = (plan.schedule if fused else plan.graph).dataflow()
        for entry in entries:
            after = [first - 1] if first and entry.step is None else []
            nodes.append(
                _node(
                    *_about(stage, entry.origin),
                    inputs=tuple(first + i for i in entry.inputs),
                    control_inputs=(*after, *(first + i for i in entry.control_inputs)),
                    step=None if entry.step is None else steps + entry.step,
                )
            )
        steps += len({entry.step for entry in entries} - {None})
        results = {first + i for i, entry in enumerate(entries) if entry.is_result}
        if stage.ended_by is not None:
            name, line, reason = stage.ended_by
            attrs = {"line": _place(line), "ends_stage": reason}
            nodes.append(
                _node(name, (), attrs, inputs=(), control_inputs=tuple(sorted(results)), step=steps)
            )
            steps += 1
    return nodes, results


def dataflow(stages: Sequence[Stage], fused: bool) -> tuple[DataflowNode, ...]:
    return tuple(_listed(stages, fused)[0])


def _label(node: DataflowNode) -> tuple[str, str]:
    types = ", ".join(str(Layout(shape, None, dtype, CPU)) for shape, dtype in node.outputs)
    if node.op != "input":
        return node.op, types
    return printable(node.attrs.get("value") or node.attrs["name"]), types


def dot(stages: Sequence[Stage], fused: bool) -> str:
    nodes, results = _listed(stages, fused)
    steps = sorted({node.step for node in nodes if fused and node.step is not None})
    boxes = [
        (*_label(x), x.inputs, x.control_inputs, x.step if fused else None, i in results)
        for i, x in enumerate(nodes)
    ]
    return _core.to_dot(boxes, [f"step {step}" for step in steps])


def explain(stages: Sequence[Stage], fused: bool) -> str:
    if not fused:
        return "".join(_as_captured(dataflow(stages, fused=False)))
    text, steps = "", 0
    for stage in stages:
        text += "".join(_steps(stage.routine, stage.names, steps))
        steps += len(stage.routine.plan.steps)
        if stage.ended_by is not None:
            name, line, reason = stage.ended_by
            text += f"step {steps}: {name} at {_place(line)} ends a stage, because {reason}\n"
            steps += 1
    return text or "nothing was left to run\n"


def _as_captured(nodes: Sequence[DataflowNode]) -> Iterator[str]:
    for i, node in enumerate(nodes):
        name, types = _label(node)
        operands = "" if node.op == "input" else f"({', '.join(f'%{k}' for k in node.inputs)})"
        after = "".join(f", after %{k}" for k in node.control_inputs)
        yield f"%{i}: {types} = {name}{operands}{after}\n"


def _steps(routine: Routine, given: dict[int, str], first: int = 0) -> Iterator[str]:
    names = (
        dict.fromkeys(routine.inputs, "tensor") | dict.fromkeys(routine.numbers, "number") | given
    )
    names |= {slot: node.operation.name for node in routine.nodes for slot in node.outputs}
    steps = routine.plan.steps
    for number, (step, site) in enumerate(zip(steps, routine.sites, strict=True), first):
        nodes = [routine.nodes[i] for i in step.nodes]
        yield f"step {number}: {_heading(step, nodes)}\n"
        details = ""
        if step.compiled is not None and site is not None and step.compiled.last is not None:
            inputs = [printable(names[slot]) for slot in step.inputs]
            details = step.compiled.explain_with(site, inputs).replace("step ", "kernel ")
        for title, body in nodes[0].operation.bodies.items():
            details += f"{title}:\n{textwrap.indent(''.join(_steps(body, {})), '  ')}"
        yield textwrap.indent(details, "  ")
    dropped = len(routine.nodes) - sum(len(step.nodes) for step in steps)
    if dropped:
        yield f"left out, as repeated or unused: {dropped} of {len(routine.nodes)} operations\n"


def _heading(step: Step, nodes: Sequence[Node]) -> str:
    names = [node.operation.name for node in nodes]
    if step.compiled is None:
        runner = "" if nodes[0].operation.bodies else ", opaque"
        return f"{names[0]} at {_place(nodes[0].line)}{runner}"
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"{', '.join(names[:_MOST_NAMED])}{more}, {'fused' if names[1:] else 'compiled'}"
