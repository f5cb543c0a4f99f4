"""Running a loop's body many times: in the core where it can be, and with checkpoints."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from tiga._host.devices import HOST
from tiga._jit.modes import has_tangents
from tiga._jit.routine import Routine

# Up to this many iterations keep all that their gradient needs, which saves running them twice.
SHORT_LOOP = 16


class Loop:
    """The body takes the state and outside tensors. It gives the state, and perhaps a condition."""

    def __init__(self, body: Routine, width: int) -> None:
        self.body, self.width = body, width
        self._is_conditional = len(body.results) > width

    @staticmethod
    def copies(state: Sequence[Tensor]) -> list[Tensor]:
        return [x.clone(memory_format=torch.contiguous_format) for x in state]

    def run(
        self, state: Sequence[Tensor], outside: Sequence[Tensor], limit: int
    ) -> tuple[Sequence[Tensor], bool]:
        """The state after one to `limit` iterations, and whether the condition still holds."""
        repeatable = not self.body.runs_once and all(i < self.width for i in self.body.writes)
        if limit <= SHORT_LOOP or not (repeatable and _records(state, outside)) or has_tangents():
            state, _, goes_on = self.advance(state, outside, limit)
            return state, goes_on
        done, goes_on = 0, True
        while goes_on and done < limit:
            # Stretches of about the square root of the length take the least memory.
            length = max(
                math.isqrt(done if self._is_conditional else limit), math.isqrt(SHORT_LOOP)
            )
            stretch = _Stretch(self, min(length, limit - done))
            state = _Checkpoint.apply(stretch, *state, *outside)  # type: ignore[no-untyped-call]
            done, goes_on = done + stretch.length, stretch.goes_on
        return state, goes_on

    def advance(
        self, state: Sequence[Tensor], outside: Sequence[Tensor], limit: int
    ) -> tuple[Sequence[Tensor], int, bool]:
        """Likewise with no checkpoint, and with the number of iterations between the two."""
        written = self.body.writes
        state = [
            self.copies([x])[0] if i in written else x.contiguous() for i, x in enumerate(state)
        ]
        if not (_records(state, outside) or has_tangents()) and (
            found := self._in_core(state, outside, limit)
        ):
            return found
        for done in range(1, limit + 1):
            if self.body.runs_once:  # a gradient to one must not reach it through another's past
                state = [x.view_as(x) for x in state]
            results = self.body([*state, *outside])
            state = results[: self.width]
            if self._is_conditional and not results[-1]:
                return state, done, False
        return state, limit, True

    def constant_state(self, inputs: Sequence[Tensor]) -> list[int]:
        """The positions in the state that need no gradient after any number of iterations."""
        body = self.body
        given = {i for i, x in enumerate(inputs) if not x.requires_grad}
        while True:
            known = body.constants(body.inputs[i] for i in given)
            lost = {i for i in given if i < self.width and body.results[i] not in known}
            if not lost:
                return [i for i in range(self.width) if body.results[i] in known]
            given -= lost

    def _in_core(
        self, state: Sequence[Tensor], outside: Sequence[Tensor], limit: int
    ) -> tuple[Sequence[Tensor], int, bool] | None:
        """For a body that is one region. Only the CPU's condition can be read from there."""
        body = self.body
        if len(body.sites) != 1 or (site := body.sites[0]) is None:
            return None
        step = body.plan.steps[0]
        assert step.compiled is not None
        if self._is_conditional and step.compiled.device is not HOST:
            return None
        results = list(map(step.outputs.index, body.results))
        successors = dict(zip(body.inputs[: self.width], results, strict=False))
        values = body.values([*state, *outside])
        outputs, done = step.compiled.iterate(
            site,
            [values[slot] for slot in step.inputs],
            list(map(successors.get, step.inputs)),
            results[-1] if self._is_conditional else None,
            limit,
        )
        goes_on = not self._is_conditional or bool(outputs[results[-1]])
        return [outputs[i] for i in results[: self.width]], done, goes_on


def _records(state: Sequence[Tensor], outside: Sequence[Tensor]) -> bool:
    return torch.is_grad_enabled() and any(x.requires_grad for x in (*state, *outside))


class _Stretch:
    """The iterations from one checkpoint to the next."""

    def __init__(self, loop: Loop, length: int) -> None:
        self.loop, self.length, self.goes_on = loop, length, True
        self._gpus: list[torch.device] = []
        self._random: list[Tensor] = []
        if loop.body.has_effects:
            self._gpus = list(
                {x.device for x in loop.body.layouts.values() if x.device.type == "cuda"}
            )
            self._random = [torch.get_rng_state(), *map(torch.cuda.get_rng_state, self._gpus)]

    def run(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        width = self.loop.width
        state, self.length, self.goes_on = self.loop.advance(
            tensors[:width], tensors[width:], self.length
        )
        return state

    @contextlib.contextmanager
    def same_draws(self) -> Iterator[None]:
        with torch.random.fork_rng(self._gpus, enabled=bool(self._random)):
            if self._random:
                torch.set_rng_state(self._random[0])
            for gpu, state in zip(self._gpus, self._random[1:], strict=True):
                torch.cuda.set_rng_state(state, gpu)
            yield


class _Checkpoint(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, stretch: _Stretch, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.stretch = stretch
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        state = tuple(stretch.run(tensors))
        ctx.mark_non_differentiable(*[state[i] for i in stretch.loop.constant_state(tensors)])
        return state

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        with ctx.stretch.same_draws():
            return None, *pull_back(
                ctx.stretch.run, ctx.saved_tensors, ctx.needs_input_grad[1:], cotangents
            )


def pull_back(
    function: Any,
    inputs: Sequence[Tensor],
    wanted: Sequence[bool],
    cotangents: Sequence[Tensor | None],
) -> list[Tensor | None]:
    """The gradients of `function(inputs)` to the wanted ones, differentiable if gradients are on.

    Each input is seen through an alias, since one may have been computed from another.
    """
    records = torch.is_grad_enabled()
    with torch.enable_grad():
        aliases = [
            _alias(x, records) if flag else x for x, flag in zip(inputs, wanted, strict=True)
        ]
        pairs = zip(function(aliases), cotangents, strict=True)
        ends = [
            (y, cotangent) for y, cotangent in pairs if cotangent is not None and y.requires_grad
        ]
    sources = [x for x, flag in zip(aliases, wanted, strict=True) if flag]
    if not ends or not sources:
        return [None] * len(inputs)
    outputs, seeds = zip(*ends, strict=True)
    found = iter(
        torch.autograd.grad(outputs, sources, seeds, create_graph=records, allow_unused=True)
    )
    return [next(found) if flag else None for flag in wanted]


def _alias(x: Tensor, records: bool) -> Tensor:
    if not (records and x.requires_grad):
        return x.detach().requires_grad_()
    return x.view_as(x) if x.layout is torch.strided else x.clone()
