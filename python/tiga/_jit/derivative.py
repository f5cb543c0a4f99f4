"""`torch.autograd.grad` in a branch or a loop, as forces need. Elsewhere it ends a stage."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tiga._jit.call import Form
from tiga._jit.operation import Kind, Operation
from tiga._jit.recorder import Recorder
from tiga._jit.symbol import Layout, Symbol

CALLS = (torch.autograd.grad, Tensor.requires_grad_)


def record(recorder: Recorder, form: Form, operands: Sequence[Tensor]) -> object:
    """The result of one of `CALLS` in a body, or why it cannot be there."""
    tape = recorder.tapes[-1]
    args, kwargs = form.filled(operands)
    is_grad = form.function is torch.autograd.grad
    ends = [*args[0], *args[1]] if is_grad else args[:1]
    if not all(type(x) is Symbol and x._tape is tape for x in ends):
        return "it takes a tensor from outside the body; use x.detach().requires_grad_() inside it"
    targets = args[1] if is_grad else ends
    tape.exposed += map(tape.slot_of, targets)
    if not is_grad:
        if not all([*args[1:], *kwargs.values()]):
            return "it turns gradients off; use detach()"
        leaf = Operation(form.name, Kind.OPAQUE, _leaf, [Layout.of(ends[0])], shares={0: 0})
        vars(ends[0]).update(vars(recorder.record(leaf, ends)[0]))
        tape.requires_grad[tape.slot_of(ends[0])] = True
        return ends[0]
    if kwargs["is_grads_batched"] or (kwargs["allow_unused"] and not kwargs["materialize_grads"]):
        return "its results may be None or batched; pass materialize_grads=True, one at a time"

    def run(values: Sequence[Tensor]) -> Sequence[Tensor]:
        args, kwargs = form.filled(values)
        kwargs["retain_graph"] = True  # a fused step's other results may still need its node
        gradients = torch.autograd.grad(*args, **kwargs)
        return [x.clone(memory_format=torch.contiguous_format) for x in gradients]

    layouts = [Layout.of(x).densified() for x in targets]
    sources = None if kwargs["create_graph"] else ()
    operation = Operation("grad", Kind.OPAQUE, run, layouts, sources=sources, runs_once=True)
    return tuple(recorder.record(operation, operands))


def _leaf(values: Sequence[Tensor]) -> Sequence[Tensor]:
    return [x if x.requires_grad else x.detach().requires_grad_() for x in values]
