"""Programs under autograd. The backward pass of one is a call to another, so any order works."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from tiga import _core
from tiga._host.capturing import capturing
from tiga._host.untransformed import under_torch_func

Input = Tensor | float | int
Mask = tuple[bool, ...]
# By the inputs that have tangents: the program for the outputs' tangents, and its arguments.
Tangents = dict[Mask, tuple["Function", list[int]]]

# Asking autograd which gradients it will use takes up to 40 microseconds an input. On fewer edges
# than this, computing them all is quicker.
_EDGES_WORTH_ASKING = 2000
_under_jit_trace = torch._C._is_tracing
_dispatch_modes = torch._C._len_torch_dispatch_stack


class Function:
    """A program, compiled on first need for each set of inputs that want gradients."""

    __slots__ = ("_core", "_derivatives", "_plain", "_services", "last", "tangents")

    def __init__(self, function: _core.Function, services: tuple[object, ...]) -> None:
        self._core = function
        self._services = services
        self._plain: _core.Executable | None = None
        self._derivatives: dict[Mask, Derivative] = {}
        self.tangents: Tangents = {}
        self.last: _core.Executable | Derivative | None = None
        """What served the last call."""

    def __call__(self, graph: _core.AnyGraph, inputs: Sequence[Input]) -> Sequence[Tensor]:
        if (capture := capturing()) is not None:
            return capture.call(self, graph, inputs)
        if (
            forward_ad._current_level >= 0
            or under_torch_func()
            or _dispatch_modes()
            or _under_jit_trace()
        ):
            from tiga._running import transforms

            if transforms.are_needed(graph, inputs):
                return transforms.call(self, graph, inputs)
        if torch.is_grad_enabled():
            wanted = tuple([getattr(x, "requires_grad", False) for x in inputs])
            if True in wanted:
                derivative = self._derivatives.get(wanted) or self.derivative(wanted, inputs)
                self.last = derivative
                outputs: Sequence[Tensor] = _apply((derivative, graph), *inputs)
                return outputs[: derivative.visible]
        return self.run(graph, inputs)

    def iterate(
        self,
        graph: _core.AnyGraph,
        inputs: Sequence[Input],
        carried: Sequence[int | None],
        condition: int | None,
        limit: int,
    ) -> tuple[Sequence[Tensor], int]:
        """Runs the program on its own results, unseen by autograd. See `runtime::Loop`."""
        self.last = plain = self.plain()
        return plain.iterate(graph, inputs, self._services, carried, condition, limit)

    def run(self, graph: _core.AnyGraph, inputs: Sequence[Input]) -> Sequence[Tensor]:
        """Runs the program, unseen by autograd."""
        self.last = plain = self._plain or self.plain()
        return plain.run(graph, inputs, self._services)

    def plain(self) -> _core.Executable:
        """For calls of which no gradient will be taken."""
        if self._plain is None:
            self._plain = self._core.compile()
        return self._plain

    def derivative(self, wanted: Mask, inputs: Sequence[Input]) -> "Derivative":
        """For calls that will be differentiated with respect to the `wanted` inputs."""
        if wanted not in self._derivatives:
            core = self._core.differentiate(wanted)
            self._derivatives[wanted] = Derivative(core, wanted, inputs, self._services)
        return self._derivatives[wanted]


class Backward:
    """The gradients of some inputs, from the cotangents of some outputs."""

    __slots__ = ("arguments", "function", "pick_arguments", "pick_gradients")

    def __init__(self, derivative: "Derivative", present: Mask, wanted: Mask) -> None:
        function, self.arguments, gradients = derivative.core.backward(present, wanted)
        self.function = Function(function, derivative.services)
        # Both pick from the saved tensors, the saved numbers, None, the cotangents and the results.
        first = len(wanted) + len(present)
        order = [*derivative.tensors, *derivative.numbers, None]
        order += range(first, first + len(present) + len(gradients))
        found = iter(gradients)
        answers = [next(found) if flag else None for flag in (False, *wanted)]
        self.pick_gradients = itemgetter(*map(order.index, answers))
        self.pick_arguments = list(map(order.index, self.arguments))


class Derivative:
    """A forward program that also returns the values it keeps, and its backward programs.

    Arguments are numbered through one list: the inputs, the outputs, then the cotangents.
    """

    def __init__(
        self,
        core: _core.Derivative,
        wanted: Mask,
        inputs: Sequence[Input],
        services: tuple[object, ...],
    ) -> None:
        self.core = core
        self.services = services
        self.executable = core.executable
        self.visible = core.visible
        self.outputs = len(core.differentiable)
        self.constant = [i for i, flows in enumerate(core.differentiable) if not flows]
        """The outputs that have no gradient."""
        self.wanted = wanted
        self.tensor_inputs = [i for i, x in enumerate(inputs) if isinstance(x, Tensor)]
        self.numbers = [i for i in core.saved if i < len(inputs) and i not in self.tensor_inputs]
        self.tensors = [i for i in core.saved if i not in self.numbers]
        self.backwards: dict[tuple[Mask, Mask], Backward] = {}
        self.tangents: Tangents = {}


def _will_use(node: Any) -> bool:
    try:
        return torch._C._will_engine_execute_node(node)
    except RuntimeError:  # It declines to say for a leaf whose gradient was asked for.
        return True


def _wanted_now(ctx: Any, derivative: Derivative) -> Mask:
    """Forces are gradients to positions alone, although the weights require gradients too."""
    wanted = list(derivative.wanted)
    for i, (node, _) in zip(derivative.tensor_inputs, ctx.next_functions, strict=True):
        wanted[i] = wanted[i] and _will_use(node)
    return tuple(wanted)


class _MessagePassing(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, call: tuple[Derivative, _core.AnyGraph], *inputs: Input
    ) -> tuple[Tensor, ...]:
        derivative, graph = call
        outputs = derivative.executable.run(graph, inputs, derivative.services)
        values = [*inputs, *outputs]
        if derivative.tensors:
            ctx.save_for_backward(*map(values.__getitem__, derivative.tensors))
        if derivative.outputs > 1:
            ctx.set_materialize_grads(False)
        if derivative.constant:
            ctx.mark_non_differentiable(*[outputs[i] for i in derivative.constant])
        numbers = [values[i] for i in derivative.numbers] if derivative.numbers else ()
        ctx.call = derivative, graph, numbers
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        derivative, graph, numbers = ctx.call
        wanted = derivative.wanted
        if wanted.count(True) > 1 and graph.num_edges >= _EDGES_WORTH_ASKING:
            wanted = _wanted_now(ctx, derivative)
        present = (True,) if len(cotangents) == 1 else tuple([x is not None for x in cotangents])
        key = present, wanted
        backward = derivative.backwards.get(key)
        if backward is None:
            backward = derivative.backwards[key] = Backward(derivative, *key)
        values = [*ctx.saved_tensors, *numbers, None, *cotangents]
        arguments: list[Any] = list(map(values.__getitem__, backward.pick_arguments))
        # A cotangent may be batched or have a tangent, although the forward call was plain.
        seen = torch.is_grad_enabled() or forward_ad._current_level >= 0 or under_torch_func()
        try:
            values += (backward.function if seen else backward.function.run)(graph, arguments)
        except RuntimeError:  # Looking for these beforehand would slow every backward pass.
            from tiga._running import transforms

            if not any(map(transforms.is_legacy_batch, cotangents)):
                raise
            values += transforms.call(backward.function, graph, arguments)
        gradients: tuple[Tensor | None, ...] = backward.pick_gradients(values)
        return gradients


# The engine calls this hook, which would otherwise look for `backward` and `vjp` on every call.
_MessagePassing._backward_cls.apply = _MessagePassing.backward  # type: ignore[attr-defined]
# Function.apply is a wrapper of this that serves torch.func, and costs a tenth of a small step.
_apply: Any = super(torch.autograd.Function, _MessagePassing).apply
