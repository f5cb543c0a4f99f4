"""One traced program: running it, and showing how it ran."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import torch

from tiga import _core, _devices
from tiga._autograd import Derivative, Function
from tiga._tensors import DTYPES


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


class Compiled(Function):
    """Call it with a topology and the program's inputs."""

    __slots__ = ("_device", "_names")

    def __init__(
        self,
        program: _core.Program,
        input_names: Sequence[str],
        device: _devices.Device,
        full_precision: bool = True,
    ) -> None:
        rewrites = _core.Rewrites()
        rewrites.split_sums = os.environ.get("TIGA_SPLIT_LINEAR") != "0"
        for name in _devices.overrides.without:
            setattr(rewrites, name, False)
        debug = os.environ.get("TIGA_DEBUG", "") not in ("", "0")
        function = _core.Function(program, device.backend(full_precision), rewrites, debug)
        super().__init__(function, device.services)
        self._device = device
        self._names = [name.encode(errors="backslashreplace").decode() for name in input_names]

    def explain(self, topology: _core.AnyGraph) -> str:
        executable = self._executable()
        visible = self.last.visible if isinstance(self.last, Derivative) else None
        text = executable.explain(topology, self._names, visible)
        text += "".join(f"note: {remark}\n" for remark in executable.remarks)
        if isinstance(self.last, Derivative):
            text += self._explain_backward(self.last, topology)
        return text

    def ir(self, stage: str) -> str:
        if stage not in ("program", "plan", "kernel"):
            raise ValueError(f"stage is {stage!r}; pass 'program', 'plan' or 'kernel'")
        text: str = getattr(self._executable(), stage)()
        return text

    def code(self, kind: str | None) -> str:
        source, assembly = self._device.listings
        if kind in (None, source):
            return self._executable().source()
        if kind == assembly:
            return self._executable().assembly()
        raise ValueError(
            f"kind is {kind!r}, but the last call ran on {self._device.where}; pass {source!r} or "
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
                device=self._device.where,
                step=step,
            )
            nodes.append(node)
        return tuple(nodes)

    def _executable(self) -> _core.Executable:
        if self.last is None:
            raise ValueError("the last call failed before it was compiled; call the kernel again")
        return _executable_of(self.last)

    def _explain_backward(self, derivative: Derivative, topology: _core.AnyGraph) -> str:
        backward = next(iter(derivative.backwards.values()), None)
        if backward is None or backward.function.last is None:
            return "backward: compiled when it first runs; it recomputes the values on edges\n"
        outputs = derivative.outputs
        known = [*self._names, *["kept value"] * outputs, *["cotangent"] * outputs]
        names = [known[i] for i in backward.arguments]
        steps = _executable_of(backward.function.last).explain(topology, names)
        return f"backward, which recomputes the values on edges:\n{steps}"


def _executable_of(served: _core.Executable | Derivative) -> _core.Executable:
    return served.executable if isinstance(served, Derivative) else served
