"""Programs under autograd. The backward pass of one is a call to another, so any order works."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tiga import _core
from tiga._tensors import SERVICES

Input = Tensor | float | int
Mask = tuple[bool, ...]


class Function:
    """A program, compiled on first need for each set of inputs that want gradients."""

    __slots__ = ("_core", "_derivatives", "_plain", "last")

    def __init__(self, function: _core.Function) -> None:
        self._core = function
        self._plain: _core.Executable | None = None
        self._derivatives: dict[Mask, Derivative] = {}
        self.last: _core.Executable | Derivative | None = None
        """What served the last call."""

    def __call__(self, graph: _core.Graph, inputs: Sequence[Input]) -> Sequence[Tensor]:
        if torch.is_grad_enabled():
            wanted = tuple([getattr(x, "requires_grad", False) for x in inputs])
            if True in wanted:
                derivative = self._derivatives.get(wanted)
                if derivative is None:
                    derivative = Derivative(self._core.differentiate(wanted), wanted)
                    self._derivatives[wanted] = derivative
                self.last = derivative
                outputs: Sequence[Tensor] = _apply(derivative, graph, *inputs)
                return outputs[: derivative.visible]
        if self._plain is None:
            self._plain = self._core.compile()
        self.last = self._plain
        return self._plain.run(graph, inputs, SERVICES)


class Derivative:
    """A forward program that also returns the values it keeps, and its backward programs.

    Arguments are numbered through one list: the inputs, the outputs, then the cotangents.
    """

    def __init__(self, derivative: _core.Derivative, wanted: Mask) -> None:
        self._core = derivative
        self._backwards: dict[Mask, tuple[Function, list[int]]] = {}
        self.executable = derivative.executable
        self.visible = derivative.visible
        self.outputs = len(derivative.differentiable)
        self.saved = derivative.saved
        self.wanted = wanted
        self.constant = [i for i, flows in enumerate(derivative.differentiable) if not flows]
        """The outputs that have no gradient."""

    def backward(self, present: Mask) -> tuple[Function, list[int]]:
        """The gradients' function for these cotangents, and the arguments that it takes."""
        found = self._backwards.get(present)
        if found is None:
            function, arguments = self._core.backward(present)
            found = self._backwards[present] = Function(function), arguments
        return found

    def first_backward(self) -> tuple[Function, list[int]] | None:
        """The first backward program that was needed, if any has been."""
        return next(iter(self._backwards.values()), None)


class _MessagePassing(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, derivative: Derivative, graph: _core.Graph, *inputs: Input
    ) -> tuple[Tensor, ...]:
        outputs = derivative.executable.run(graph, inputs, SERVICES)
        values = [*inputs, *outputs]
        tensors = []
        numbers = {}
        for position in derivative.saved:
            value = values[position]
            if isinstance(value, Tensor):
                tensors.append(value)
            else:
                numbers[position] = value
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        if derivative.constant:
            ctx.mark_non_differentiable(*[outputs[i] for i in derivative.constant])
        ctx.call = derivative, graph, numbers
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        derivative, graph, numbers = ctx.call
        present = tuple([cotangent is not None for cotangent in cotangents])
        function, arguments = derivative.backward(present)
        tensors = iter(ctx.saved_tensors)
        values = {i: numbers[i] if i in numbers else next(tensors) for i in derivative.saved}
        for i, cotangent in enumerate(cotangents, len(derivative.wanted) + len(cotangents)):
            if cotangent is not None:
                values[i] = cotangent.to_dense() if cotangent.is_sparse else cotangent
        gradients = iter(function(graph, [values[i] for i in arguments]))
        return None, None, *[next(gradients) if wanted else None for wanted in derivative.wanted]


_apply = _MessagePassing.apply
