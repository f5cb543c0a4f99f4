"""One traced program: running it, and showing how it ran."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import torch

from tiga import _core
from tiga._host import devices
from tiga._host.tensors import DTYPES
from tiga._running.autograd import Derivative, Function


@dataclass(frozen=True)
class DataflowNode:
    """One operation, as one step computes it."""

    op: str
    inputs: tuple[int, ...]
    """Positions in the same list of nodes."""
    control_inputs: tuple[int, ...]
    shape: tuple[int, ...]
    dtype: torch.dtype
    attrs: Mapping[str, str]
    device: torch.device
    step: int | None
    """None for an input."""
    outputs: tuple[tuple[tuple[int, ...], torch.dtype], ...] = ()
    """The shape and dtype of each result. `shape` and `dtype` are the first's."""


class Compiled(Function):
    """Call it with a topology and the program's inputs."""

    __slots__ = ("_names", "device", "full_precision", "program", "title")

    def __init__(
        self,
        program: _core.Program,
        input_names: Sequence[str],
        device: devices.Device,
        full_precision: bool = True,
    ) -> None:
        rewrites = _core.Rewrites()
        rewrites.split_sums = os.environ.get("TIGA_SPLIT_LINEAR") != "0"
        for name in devices.overrides.without:
            setattr(rewrites, name, False)
        debug = os.environ.get("TIGA_DEBUG", "") not in ("", "0")
        function = _core.Function(program, device.backend(full_precision), rewrites, debug)
        super().__init__(function, device.services)
        self.program, self.device, self.full_precision = program, device, full_precision
        self.title = "kernel"
        """What a whole function's graph calls it."""
        self._names = list(map(printable, input_names))

    def explain(self, topology: _core.AnyGraph) -> str:
        return self.explain_with(topology, self._names)

    def explain_with(self, topology: _core.AnyGraph, names: Sequence[str]) -> str:
        executable = self._executable()
        visible = self.last.visible if isinstance(self.last, Derivative) else None
        text = executable.explain(topology, names, visible)
        text += "".join(f"note: {remark}\n" for remark in executable.remarks)
        if isinstance(self.last, Derivative):
            text += _explain_backward(self.last, topology, names)
        return text

    def ir(self, stage: str) -> str:
        if stage not in ("program", "plan", "kernel"):
            raise ValueError(f"stage is {stage!r}; pass 'program', 'plan' or 'kernel'")
        text: str = getattr(self._executable(), stage)()
        return text

    def code(self, kind: str | None) -> str:
        source, assembly = self.device.listings
        if kind in (None, source):
            return self._executable().source()
        if kind == assembly:
            return self._executable().assembly()
        raise ValueError(
            f"kind is {kind!r}, but the last call ran on {self.device.where}; pass {source!r} or "
            f"{assembly!r}"
        )

    def dot(self) -> str:
        return self._executable().dot(self._names)

    def dataflow(self, topology: _core.AnyGraph) -> tuple[DataflowNode, ...]:
        nodes = []
        for op, inputs, shape, dtype, pairs, step in self._executable().dataflow(topology):
            attrs = dict(pairs)
            if op == "input":
                attrs["name"] = self._names[int(attrs["index"])]
            node = DataflowNode(
                op=op,
                inputs=tuple(inputs),
                control_inputs=(),
                shape=tuple(shape),
                dtype=DTYPES[dtype],
                attrs=MappingProxyType(attrs),
                device=self.device.where,
                step=step,
                outputs=((tuple(shape), DTYPES[dtype]),),
            )
            nodes.append(node)
        return tuple(nodes)

    def _executable(self) -> _core.Executable:
        if self.last is None:
            raise ValueError(
                "the last call failed before it was compiled, or was captured by tg.jit or a loop; "
                "inspect that function, or call the kernel alone"
            )
        return _executable_of(self.last)


def printable(text: str) -> str:
    """The core takes UTF-8, which has no lone surrogates."""
    return text.encode(errors="backslashreplace").decode()


def _explain_backward(
    derivative: Derivative, topology: _core.AnyGraph, names: Sequence[str]
) -> str:
    backward = next(iter(derivative.backwards.values()), None)
    if backward is None or backward.function.last is None:
        return "backward: compiled when it first runs; it recomputes the values on edges\n"
    outputs = derivative.outputs
    known = [*names, *["kept value"] * outputs, *["cotangent"] * outputs]
    steps = _executable_of(backward.function.last).explain(
        topology, [known[i] for i in backward.arguments]
    )
    return f"backward, which recomputes the values on edges:\n{steps}"


def _executable_of(served: _core.Executable | Derivative) -> _core.Executable:
    return served.executable if isinstance(served, Derivative) else served
