"""Guards the random numbers that a capture draws later than its code asks for them."""

import torch
from torch import Tensor

from tiga._core import UnsupportedError
from tiga._jit.symbol import here


def _is_just_seeded() -> bool:
    generator = torch.default_generator
    fresh = torch.Generator().manual_seed(generator.initial_seed())
    return torch.equal(generator.get_state(), fresh.get_state())


class Draws:
    """A capture does not see `torch.manual_seed`, but only a seeded generator has drawn nothing."""

    def __init__(self) -> None:
        self._pending = False
        # If the first draw found it so, its state then, and after a draw that will be undone.
        self._states: tuple[Tensor, Tensor] | None = None

    def add(self) -> None:
        """Call it for each random operation that is put off."""
        if self._pending:
            self._check()
        elif _is_just_seeded():
            start = torch.get_rng_state()
            torch.rand((), device="cpu")
            self._states = start, torch.get_rng_state()
        self._pending = True

    def release(self) -> None:
        """Call it before they run, or are given up."""
        try:
            if self._pending:
                self._check()
            if self._states is not None:
                torch.set_rng_state(self._states[0])
        finally:
            self._pending, self._states = False, None

    def _check(self) -> None:
        states = self._states
        if (
            _is_just_seeded()
            if states is None
            else not torch.equal(states[1], torch.get_rng_state())
        ):
            self._pending, self._states = False, None
            raise UnsupportedError(
                f"torch's generator was seeded or set before {here()}, after the captured function "
                "had asked for random numbers, which it draws later; seed it before the call"
            )
