"""A solver's operator: captured once, then run, transposed, or copied into the solver's loop."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tiga._core import UnsupportedError
from tiga._jit import bodies
from tiga._jit.iteration import pull_back
from tiga._jit.recorder import Recorder
from tiga._jit.routine import Routine
from tiga._jit.symbol import Layout, here


@dataclass(frozen=True)
class LinearMap:
    """The routine takes a vector, and then the tensors that the function used from outside."""

    routine: Routine
    layout: Layout
    is_transposed: bool = False

    @staticmethod
    def capture(
        recorder: Recorder, name: str, function: Callable[[Tensor], Tensor], layout: Layout
    ) -> tuple["LinearMap", list[Tensor]]:
        with torch.enable_grad():  # its transpose is a gradient
            body = bodies.capture_body(recorder, name, function, [layout])
        if not body.structure.is_leaf() or body.layouts != [layout]:
            raise ValueError(
                f"{name} at {here()} returns {body.describe()} for a vector of {layout}; return "
                "one tensor with the shape and dtype of rhs"
            )
        if body.routine.writes or body.routine.has_effects or body.routine.runs_once:
            raise UnsupportedError(
                f"{name} at {here()} writes to a tensor that it did not make, draws random "
                "numbers, calls autograd or runs on a DistGraph; a solver needs the same map each "
                "time, on whole vectors"
            )
        if not all(node.modes.grad for node in body.routine.nodes):
            function = functools.partial(_through_no_grad, recorder, body)
            with torch.enable_grad():
                body = bodies.capture_body(recorder, name, function, [layout])
        return LinearMap(body.routine, layout), body.outside

    @property
    def has_transpose(self) -> bool:
        """Autograd finds none if the function detaches its vector, or what it makes of it."""
        routine = self.routine
        weights = routine.constants(routine.inputs[1:])
        detached = {node.inputs[0] for node in routine.nodes if node.operation.name == "detach"}
        return detached <= weights and routine.results[0] not in weights

    def transposed(self) -> "LinearMap":
        return LinearMap(self.routine, self.layout, not self.is_transposed)

    def __call__(self, vector: Tensor, outside: Sequence[Tensor]) -> Tensor:
        if not self.is_transposed:
            return self.routine([vector, *outside])[0]
        wanted = [True] + [False] * len(outside)
        image = pull_back(self.routine, [torch.zeros_like(vector), *outside], wanted, [vector])[0]
        return torch.zeros_like(vector) if image is None else image.contiguous()

    def variation(
        self, vector: Tensor, outside: Sequence[Tensor], tangents: Sequence[Tensor | None]
    ) -> Tensor:
        """How the image of `vector` moves with the outside tensors: their gradient, transposed."""
        wanted = [x.is_floating_point() and x.layout is torch.strided for x in outside]

        def gradients(seed: Sequence[Tensor]) -> list[Tensor]:
            found = pull_back(lambda inputs: [self(vector, inputs)], outside, wanted, seed)
            return [vector.new_zeros(()) if x is None else x for x in found]

        zeros = torch.zeros_like(vector)
        seeds = [x if flag else None for x, flag in zip(tangents, wanted, strict=True)]
        change = pull_back(gradients, [zeros], [True], seeds)[0]
        return zeros if change is None else change

    def within(
        self, recorder: Recorder, outside: Sequence[Tensor], is_symmetric: bool
    ) -> Callable[[Tensor], Tensor]:
        """As a function for code that `recorder` records, with which it then fuses."""
        if self.is_transposed and not is_symmetric:
            operation = bodies.operation_of(
                "transpose", lambda x: [self(x[0], x[1:])], [self.layout], {}
            )
            return lambda vector: recorder.record(operation, [vector, *outside])[0]

        def apply(vector: Tensor) -> Tensor:
            values = self.routine.values([vector, *outside])
            for operation, inputs, outputs, modes, _ in self.routine.nodes:
                operands = [values[slot] for slot in inputs[: len(inputs) - len(operation.numbers)]]
                symbols = recorder.record(operation, operands, modes._replace(grad=False))
                values.update(zip(outputs, symbols, strict=True))
            image: Tensor = values[self.routine.results[0]]
            return image

        return apply


def _through_no_grad(recorder: Recorder, body: bodies.Body, vector: Tensor) -> Tensor:
    """Records `body` again, so that `no_grad` stops every gradient but the vector's."""
    routine = body.routine
    values, of_vector = routine.values([vector, *body.outside]), {routine.inputs[0]}
    for operation, inputs, outputs, modes, _ in routine.nodes:
        slots = inputs[: len(inputs) - len(operation.numbers)]
        operands = [values[slot] for slot in slots]
        is_lifted = not modes.grad and not of_vector.isdisjoint(slots)
        if is_lifted:
            operands = [values[i] if i in of_vector else values[i].detach() for i in slots]
        if not of_vector.isdisjoint(slots):
            of_vector.update(outputs, (slots[i] for i in operation.writes))
        lifted = modes._replace(grad=True, inference=False) if is_lifted else modes
        values.update(zip(outputs, recorder.record(operation, operands, lifted), strict=True))
    image: Tensor = values[routine.results[0]]
    return image
