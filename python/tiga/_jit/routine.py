"""A tape that the core has scheduled, and running its steps on tensors."""

from __future__ import annotations

import functools
import os
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from tiga import _core
from tiga._host import devices
from tiga._jit.modes import Modes, has_tangents
from tiga._jit.operation import Kind
from tiga._kernel.variants import remember
from tiga._running.compiled import Compiled

if TYPE_CHECKING:
    from tiga._jit.tape import Node, Tape

# Every distinct operation and region of a process, at a few kilobytes each before it is compiled.
_MAX_PROGRAMS = 4096


def compiled_for(program: _core.Program, device: devices.Device, exact: bool) -> Compiled:
    """One object for equal programs, so that they compile once and compare quickly."""
    return _interned(program, device, exact, environment())


def environment() -> Hashable:
    """What decides how a program compiles, beyond its device."""
    chosen = devices.overrides
    return os.environ.get("TIGA_SPLIT_LINEAR"), chosen.vector_bytes, chosen.without


@functools.lru_cache(maxsize=_MAX_PROGRAMS)
def _interned(program: _core.Program, device: devices.Device, exact: bool, _: Hashable) -> Compiled:
    return Compiled(program, (), device, exact)


class Step(NamedTuple):
    nodes: list[int]
    """Positions on the tape."""
    inputs: list[int]
    outputs: list[int]
    overwritten: list[int]
    releases: list[int]
    # For a region: its program, the numbers of its graphs, and a slot with each domain's rows.
    compiled: Compiled | None = None
    graphs: Sequence[int] = ()
    rows: Sequence[int | None] = ()


class Plan:
    """The schedule of all tapes that differ only in their sizes and numbers."""

    def __init__(self, tape: Tape, nodes: Sequence[tuple[Any, ...]], ends: tuple[Any, ...]) -> None:
        self.graph = _core.FlowGraph(tape.memory, *ends)
        self.inputs = [*tape.parameters, *tape.outside, *tape.numbers]
        """The slots of the graph's first nodes, after which come the tape's."""
        for slot in self.inputs:
            self.graph.add(Kind.INPUT, 0, 0, (), (slot,), (), None, (), None)
        for *head, compiled, arguments, graph in nodes:
            self.graph.add(*head, compiled and compiled.program, arguments, graph)  # type: ignore[call-arg]
        self.schedule = self.graph.schedule()
        self.steps = [self._step(tape, i) for i in range(len(self.schedule))]

    def _step(self, tape: Tape, number: int) -> Step:
        origins, *slots = self.schedule.step(number)
        step = Step([origin - len(self.inputs) for origin in origins], *slots)  # type: ignore[arg-type]
        region = self.schedule.region(number)
        if region is None:
            return step
        members = [x for i in step.nodes if (x := tape.nodes[i].operation.compiled) is not None]
        exact = any(member.full_precision for member in members)
        compiled = compiled_for(region[0], members[0].device, exact)
        return step._replace(compiled=compiled, graphs=region[1], rows=region[2])


_plans: OrderedDict[Hashable, Plan] = OrderedDict()


def _plan_for(tape: Tape, ends: tuple[Any, ...], graphs: dict[Any, int]) -> Plan:
    """`graphs` receives the number of each topology."""
    operations: dict[object, int] = {}
    settings: dict[object, int] = {}
    nodes = []
    for operation, inputs, outputs, modes, _ in tape.nodes:
        compiled, topology = operation.compiled, operation.topology
        nodes.append(
            (
                operation.kind,
                operations.setdefault(operation, len(operations)),
                settings.setdefault((modes, compiled and compiled.device), len(settings)),
                inputs,
                outputs,
                operation.writes,
                compiled,
                operation.arguments,
                None if topology is None else graphs.setdefault(topology, len(graphs)),
            )
        )
    given = tuple(tape.parameters), tuple(tape.outside)
    key = tuple(nodes), tuple(tape.memory), given, ends, environment()
    plan = _plans.get(key)
    if plan is None:
        remember(_plans, key, plan := Plan(tape, nodes, ends))
    return plan


def _without_gradient(x: Tensor) -> Tensor:
    """`detach()` alone would drop its tangent too."""
    duals: Any = forward_ad
    tangent = duals.unpack_dual(x).tangent if has_tangents() else None
    return x.detach() if tangent is None else duals.make_dual(x.detach(), tangent)


class Routine:
    """It takes the tape's parameters and then its outside tensors, and keeps none of them."""

    def __init__(self, tape: Tape, results: Sequence[Tensor]) -> None:
        self.results = tuple(map(tape.slot_of, results))
        exposed = tape.exposed
        if not tape.is_body:
            exposed = [tape.slot_of(x) for x in results if tape.may_require_grad(x)]
        graphs: dict[Any, int] = {}
        self.plan = _plan_for(tape, (self.results, tuple(exposed), tape.is_body), graphs)
        self.nodes, self.layouts, self.numbers = tape.nodes, tape.layouts, tape.numbers
        self.inputs = [*tape.parameters, *tape.outside]
        self.modes, self.has_effects = tape.modes, tape.has_effects
        self.runs_once = any(node.operation.runs_once for node in tape.nodes)
        written = {tape.touched[memory] for memory in tape.written}
        self.writes = tuple(
            [i for i, slot in enumerate(self.inputs) if tape.memory[slot] in written]
        )
        """The positions of the inputs that it writes to."""
        self._requires_grad, self._memory = tape.requires_grad, tape.memory
        self._known_constants: dict[Hashable, set[int]] = {}
        topologies = list(graphs)
        self.sites = [self._site(step, topologies) for step in self.plan.steps]

    def _site(self, step: Step, topologies: Sequence[_core.AnyGraph]) -> _core.Site | None:
        if step.compiled is None:
            return None
        sizes = [-1 if slot is None else self.layouts[slot].shape[0] for slot in step.rows]
        return _core.Site([topologies[i] for i in step.graphs], sizes)

    def values(self, inputs: Sequence[Tensor]) -> dict[int, Any]:
        """By slot, before any step has run."""
        return dict(zip(self.inputs, inputs, strict=True)) | self.numbers

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Runs with gradients on or off as they are now, but for nodes that the code set apart."""
        now, values = Modes.now(), self.values(inputs)
        usual = Modes(now.grad, now.inference, self.modes.autocast, self.modes.default_dtype)
        for step, site in zip(self.plan.steps, self.sites, strict=True):
            node = self.nodes[step.nodes[0]]
            modes = node.modes
            if modes == self.modes:
                modes = usual
            elif self.modes.grad and not now.grad:
                modes = modes._replace(grad=False)
            try:
                with modes.applied(now):
                    self._run(step, site, node, values)
            except Exception as error:
                vars(error).setdefault("__notes__", []).append(self._origin(step))
                raise
        return [values[slot] for slot in self.results]

    def _run(self, step: Step, site: _core.Site | None, node: Node, values: dict[int, Any]) -> None:
        operation, inputs = node.operation, [values[slot] for slot in step.inputs]
        saves_inputs = site is not None or (operation.bodies and not operation.writes)
        if step.overwritten and saves_inputs and torch.is_grad_enabled():
            for position in step.overwritten:
                inputs[position] = inputs[position].clone()
        if step.compiled is None or site is None:
            outputs = operation.run(inputs[: len(inputs) - len(operation.numbers)])
            values.update(zip(step.outputs, outputs, strict=True))
        else:
            outputs = step.compiled(site, inputs)
            values.update(zip(step.outputs, outputs, strict=True))
            if len(outputs) > 1 or not self._requires_grad[step.outputs[0]]:
                self._detach_constants(step, inputs, values)
        for slot in step.releases:
            del values[slot]

    def _detach_constants(self, step: Step, inputs: Sequence[Any], values: dict[int, Any]) -> None:
        """A region's results share one autograd node, so each seems to depend on every input."""
        if not any(values[slot].requires_grad for slot in step.outputs):
            return
        pairs = zip(step.inputs, inputs, strict=True)
        given = [slot for slot, x in pairs if not getattr(x, "requires_grad", False)]
        key = step.nodes[0], *given
        if key not in self._known_constants:
            self._known_constants[key] = self.constants(given, [self.nodes[i] for i in step.nodes])
        for slot in step.outputs:
            is_constant = slot in self._known_constants[key] or not self._requires_grad[slot]
            if is_constant and values[slot].requires_grad:
                values[slot] = _without_gradient(values[slot])

    def constants(self, given: Iterable[int], nodes: Iterable[Node] | None = None) -> set[int]:
        """The slots that need no gradient after `nodes`, or all, if those `given` need none."""
        known = {*given, *self.numbers}
        for operation, inputs, outputs, modes, _ in self.nodes if nodes is None else nodes:
            sources = range(len(inputs)) if operation.sources is None else operation.sources
            if not modes.grad or all(inputs[i] in known for i in sources):
                known.update(outputs)
                continue
            known.update(slot for slot in outputs if not self._requires_grad[slot])
            for memory in (self._memory[inputs[i]] for i in operation.writes):
                known = {slot for slot in known if self._memory[slot] != memory}
        return known

    def _origin(self, step: Step) -> str:
        nodes = [self.nodes[i] for i in step.nodes]
        places = dict.fromkeys(f"{x.operation.name} at {x.line[0]}:{x.line[1]}" for x in nodes)
        return f"while Tiga ran the captured {', '.join(places)}"
