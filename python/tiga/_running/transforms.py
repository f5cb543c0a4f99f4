"""Programs under `torch.func`, forward-mode differentiation and `torch.compile`'s tracing.

Each rule only calls programs again: a gradient, a tangent, or the same one for each sample of a
batch. So the transforms nest in any order. The plain path in `_autograd` is kept apart, since the
kind of `autograd.Function` that they need costs several times a small call.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch
from torch.autograd import forward_ad

from tiga import _core
from tiga._host.symbolic import NO_EXPORT, SymbolicGraph
from tiga._host.untransformed import under_torch_func
from tiga._running.autograd import Backward, Derivative, Function, Input, Mask, _apply

_LEGACY_LEVELS = range(63, -1, -1)  # the innermost first


def are_needed(graph: object, inputs: Sequence[Input]) -> bool:
    """Whether the inputs may be more than the plain memory that a kernel reads."""
    if isinstance(graph, SymbolicGraph):
        return True
    _refuse_recorders()
    needed = under_torch_func() or any(is_legacy_batch(x) or _has_tangent(x) for x in inputs)
    if needed and isinstance(graph, _core.PagedGraph | _core.SplitGraph):
        raise _core.UnsupportedError(
            "torch.func, batched gradients and forward-mode differentiation need a whole graph in "
            "memory, but this one is paged or distributed; use torch.autograd.grad, which works "
            "to any order"
        )
    return needed


def call(function: Function, graph: Any, inputs: Sequence[Input]) -> Sequence[Tensor]:
    """What calling `function` means, whether or not the transforms `are_needed`."""
    if not are_needed(graph, inputs):
        return Function.__call__(function, graph, inputs)
    if any(map(is_legacy_batch, inputs)):
        return _over_legacy_batch(function, graph, inputs)
    wanted = tuple(map(_requires_grad, inputs))
    if not (torch.is_grad_enabled() and True in wanted):
        return _Call(function, None, graph)(inputs)
    # One forward program serves every level, so its kept values must follow the tangents too.
    if forward_ad._current_level >= 0:
        wanted = tuple(isinstance(x, Tensor) and x.is_floating_point() for x in inputs)
    function.last = derivative = function.derivative(wanted, inputs)
    return _Call(function, derivative, graph)(inputs)[: derivative.visible]


def _refuse_recorders() -> None:
    """They would see a kernel allocate its results, and miss that it fills them."""
    keys = torch._C._TorchDispatchModeKey
    modes = (torch._C._get_dispatch_mode(key) for key in (keys.PROXY, keys.FAKE, keys.FUNCTIONAL))
    if torch._C._is_tracing() or any(mode is not None for mode in modes):
        raise _core.UnsupportedError(NO_EXPORT)


def _has_tangent(x: Input) -> bool:
    unpack: Any = forward_ad.unpack_dual
    return isinstance(x, Tensor) and unpack(x).tangent is not None


def _requires_grad(x: Input) -> bool:
    """At any level of the transforms."""
    if not isinstance(x, Tensor):
        return False
    wrapped = _functorch.is_functorch_wrapped_tensor(x)
    return x.requires_grad or (wrapped and _requires_grad(_functorch.get_unwrapped(x)))


@dataclass(frozen=True, slots=True)
class _Call:
    """With a derivative the results go on with the kept values. Without, they have no gradient."""

    function: Function
    derivative: Derivative | None
    graph: Any

    def __call__(self, inputs: Sequence[Input]) -> Sequence[Tensor]:
        outputs: Sequence[Tensor]
        if are_needed(self.graph, inputs):
            outputs = _Transformed.apply(self, *inputs)  # type: ignore[no-untyped-call]
        elif self.derivative is None:
            outputs = self.function.run(self.graph, inputs)
        else:
            outputs = _apply((self.derivative, self.graph), *inputs)
        return outputs

    def run(self, inputs: Sequence[Input]) -> Sequence[Tensor]:
        function, derivative = self.function, self.derivative
        if derivative is None:
            function.last = executable = function.plain()
        else:
            executable = derivative.executable
        if isinstance(self.graph, SymbolicGraph):
            return self.graph.run(executable, inputs)
        return executable.run(self.graph, inputs, function._services)

    def tangent(self, moving: Mask, wanted: Mask) -> tuple[Function, list[int]]:
        known = (self.derivative or self.function).tangents
        if moving not in known:
            if self.derivative is None:
                core, arguments = self.function._core.tangent(moving, wanted)
            else:
                core, arguments = self.derivative.core.tangent(moving)
            known[moving] = Function(core, self.function._services), arguments
        return known[moving]


class _Transformed(torch.autograd.Function):
    @staticmethod
    def forward(call: _Call, *inputs: Input) -> tuple[Tensor, ...]:
        return tuple(call.run(inputs))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.call, *values = inputs
        ctx.set_materialize_grads(False)
        ctx.save_for_forward(*[x if isinstance(x, Tensor) else None for x in values])
        ctx.numbers = [None if isinstance(x, Tensor) else x for x in values]
        derivative = ctx.call.derivative
        if derivative is None:
            ctx.differentiable = tuple(x.is_floating_point() for x in output)
            return
        ctx.differentiable = tuple(derivative.core.differentiable)
        values += output
        ctx.save_for_backward(*[values[i] for i in derivative.tensors])
        ctx.mark_non_differentiable(*[output[i] for i in derivative.constant])

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        derivative = ctx.call.derivative
        if derivative is None:  # `no_grad` inside a transform, which outer ones do not see
            return (None,) * len(ctx.needs_input_grad)
        key = tuple(x is not None for x in cotangents), tuple(ctx.needs_input_grad[1:])
        if key not in derivative.backwards:
            derivative.backwards[key] = Backward(derivative, *key)
        backward = derivative.backwards[key]
        # The function that `vjp` returns is called when its transform has ended.
        values: list[Any] = list(map(_functorch.unwrap_if_dead, ctx.saved_tensors))
        values += [*[ctx.numbers[i] for i in derivative.numbers], None]
        values += [x if x is None else _functorch.unwrap_if_dead(x) for x in cotangents]
        arguments = [values[i] for i in backward.pick_arguments]
        values += call(backward.function, ctx.call.graph, arguments)
        gradients: tuple[Tensor | None, ...] = backward.pick_gradients(values)
        return gradients

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        moving = tuple(x is not None for x in tangents)
        function, arguments = ctx.call.tangent(moving, ctx.differentiable)
        pairs = zip(ctx.saved_tensors, ctx.numbers, strict=True)
        values = [*[number if x is None else x for x, number in pairs], *tangents]
        found = iter(call(function, ctx.call.graph, [values[i] for i in arguments]))
        return tuple(next(found) if flows else None for flows in ctx.differentiable)

    @staticmethod
    def vmap(info: Any, in_dims: Any, call: _Call, *inputs: Input) -> tuple[Any, int]:
        return _for_each(call, inputs, in_dims[1:], info.batch_size), 0


def _for_each(
    run: Callable[[Sequence[Input]], Sequence[Tensor]],
    inputs: Sequence[Any],
    axes: Sequence[int | None],
    size: int,
) -> tuple[Tensor, ...]:
    """The stacked results of each sample. One program serves any size of batch."""
    pairs = list(zip(inputs, axes, strict=True))
    if size == 0:  # A sample of zeros shows the results' shapes.
        zeros = [x if axis is None else x.sum(axis).to(x.dtype) for x, axis in pairs]
        return tuple(result[None][:0] for result in run(zeros))
    columns = [[x] * size if axis is None else x.unbind(axis) for x, axis in pairs]
    results = [run(sample) for sample in zip(*columns, strict=True)]
    return tuple(torch.stack(column) for column in zip(*results, strict=True))


def is_legacy_batch(x: object) -> bool:
    """`is_grads_batched` and `jacobian(vectorize=True)` use an older vmap, which has no hook."""
    return isinstance(x, Tensor) and _functorch.is_legacy_batchedtensor(x)


def _legacy_rows(x: Input, level: int) -> Tensor | None:
    """With the batch of `level` as its first axis, if it has one: else any size would be taken."""
    if not (isinstance(x, Tensor) and is_legacy_batch(x)):
        return None
    one, two = (torch._remove_batch_dim(x, level, size, 0) for size in (1, 2))
    return one if one.shape == two.shape else None


def _over_legacy_batch(function: Function, graph: Any, inputs: Sequence[Input]) -> list[Tensor]:
    level = next(n for n in _LEGACY_LEVELS if any(_legacy_rows(x, n) is not None for x in inputs))
    rows = [_legacy_rows(x, level) for x in inputs]
    results = _for_each(
        lambda sample: call(function, graph, sample),
        [x if batch is None else batch for x, batch in zip(inputs, rows, strict=True)],
        [None if batch is None else 0 for batch in rows],
        next(batch.shape[0] for batch in rows if batch is not None),
    )
    return [torch._add_batch_dim(result, 0, level) for result in results]
