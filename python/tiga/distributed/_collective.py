"""Programs that all ranks run together, under autograd.

The rows that a program exchanges depend on the gradients that it is to give. So before each run,
forward or backward, the ranks settle on all that any of them needs, and each drops the rest.
"""

import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tiga import _core
from tiga._host.capturing import capturing
from tiga._host.devices import Device
from tiga._running import transforms
from tiga._running.autograd import Backward, Derivative, Function, Input, Mask, _will_use
from tiga._running.compiled import Compiled
from tiga.distributed._link import Link, digest


class Part(_core.SplitGraph):
    """A topology, with what its calls need to reach the other ranks."""

    link: Link
    identity: int
    """The same for all the parts of one graph."""


class Split(Device):
    """Another device, whose graphs are parts."""

    no_fallback = "Eagerly it would lack the rows of other ranks; compute that outside the kernel"

    def __init__(self, worker: Device) -> None:
        super().__init__(worker.where)
        self.worker = worker
        self.services, self.listings = worker.services, worker.listings
        self.compiled = _Collective

    def backend(self, full_precision: bool) -> _core.Backend:
        return _core.split_backend(self.worker.backend(full_precision))

    def allows_tf32(self) -> bool:
        return self.worker.allows_tf32()


class _Collective(Compiled):
    __slots__ = ("_identity",)

    def __init__(
        self, program: _core.Program, names: Sequence[str], device: Device, full_precision: bool
    ) -> None:
        super().__init__(program, names, device, full_precision)
        self._identity = digest(str(program), os.environ.get("TIGA_SPLIT_LINEAR") == "0")

    def __call__(self, graph: Any, inputs: Sequence[Input]) -> Sequence[Tensor]:
        if (capture := capturing()) is not None:
            return capture.call(self, graph, inputs)
        return _call(self, self._identity, graph, inputs)

    def explain(self, topology: Any) -> str:
        return f"{topology.describe()}\n{super().explain(topology)}"


def _call(
    function: Function, identity: int, part: Part, inputs: Sequence[Input]
) -> Sequence[Tensor]:
    transforms.are_needed(part, inputs)  # it refuses them on a part
    link = part.link
    serial = next(link.calls.serials)
    subject = digest(part.identity, identity, serial)
    records = torch.is_grad_enabled()
    mine = [records and getattr(x, "requires_grad", False) for x in inputs]
    wanted = link.agree(subject, mine)
    if True not in wanted:
        with link.exchanging():
            return function.run(part, inputs)
    function.last = derivative = function.derivative(wanted, inputs)
    # This rank owes the others its share of their gradients, even if it wants none itself.
    anchor = None if True in mine else torch.empty(0, requires_grad=True)
    call = derivative, part, subject, serial
    outputs: Sequence[Tensor] = _Exchanging.apply(call, *inputs, anchor)  # type: ignore[no-untyped-call]
    return outputs[: derivative.visible]


def _schedule(link: Link, serial: int) -> int:
    """At the first call that a backward pass reaches, a digest of all that it will reach."""
    calls, current = link.calls, torch._C._current_graph_task_id()
    if calls.backward_pass == current:
        return 0
    calls.backward_pass = current
    nodes = sorted(calls.differentiable.items())
    return digest(*[n for n, x in nodes if n != serial and torch._C._will_engine_execute_node(x)])


class _Exchanging(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Derivative, Part, int, int], *inputs: Any) -> Any:
        derivative, part, _, serial = call
        with part.link.exchanging():
            outputs = derivative.executable.run(part, inputs[:-1], derivative.services)
        values = [*inputs[:-1], *outputs]
        ctx.save_for_backward(*[values[i] for i in derivative.tensors])
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*[outputs[i] for i in derivative.constant])
        ctx.call, ctx.numbers = call, [values[i] for i in derivative.numbers]
        ctx.kinds = [(x.shape, x.dtype) for x in outputs]
        part.link.calls.differentiable[serial] = ctx
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        derivative, part, subject, serial = ctx.call
        saved = ctx.saved_tensors  # a checkpoint makes its calls again here
        mine = _wanted_here(ctx, derivative)
        flags = [*mine, *[x is not None for x in cotangents], torch.is_grad_enabled()]
        agreed = part.link.agree(digest(subject), flags, _schedule(part.link, serial))
        wanted, present, records = agreed[: len(mine)], agreed[len(mine) : -1], agreed[-1]
        if True not in wanted or True not in present:
            return (None,) * (len(mine) + 2)
        backward = derivative.backwards.get((present, wanted))
        if backward is None:
            backward = derivative.backwards[present, wanted] = Backward(derivative, present, wanted)

        values = [*saved, *ctx.numbers, None]
        for cotangent, needed, (shape, dtype) in zip(cotangents, present, ctx.kinds, strict=True):
            missing = needed and cotangent is None
            zero = torch.zeros((), dtype=dtype, device=part.link.device) if missing else None
            values.append(cotangent if zero is None else zero.expand(shape))
        arguments = [values[i] for i in backward.pick_arguments]
        transforms.are_needed(part, arguments)
        if records:
            values += _call(backward.function, digest(subject, agreed), part, arguments)
        else:
            with part.link.exchanging():
                values += backward.function.run(part, arguments)
        gradients = backward.pick_gradients(values)[1:]
        return None, *[x if own else None for x, own in zip(gradients, mine, strict=True)], None


def _wanted_here(ctx: Any, derivative: Derivative) -> Mask:
    """The inputs whose gradients this rank will use."""
    wanted = [False] * len(derivative.wanted)
    for i, (node, _) in zip(derivative.tensor_inputs, ctx.next_functions, strict=False):
        wanted[i] = node is not None and _will_use(node)
    return tuple(wanted)
