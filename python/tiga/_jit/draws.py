"""Guards the random numbers that a capture draws later than its code asks for them.

A capture does not see `torch.manual_seed` or `fork_rng`. So each random operation moves the
generator on for the time being, and a state that is fresh or was seen before gives them away.
"""

import torch
from torch import Tensor

from tiga._core import UnsupportedError
from tiga._jit.symbol import here


def _state_of(generator: torch.Generator) -> int:
    return hash(generator.get_state().numpy().tobytes())


class Draws:
    def __init__(self) -> None:
        self._start: Tensor | None = None
        self._left: set[int] = set()
        self._last = 0

    def add(self) -> None:
        """Call it for each random operation that is put off."""
        if self._start is None or not self._is_undisturbed():
            self._start = torch.get_rng_state()
        self._left.add(_state_of(torch.default_generator))
        torch.rand((), device="cpu")
        self._last = _state_of(torch.default_generator)

    def release(self) -> None:
        """Call it before they run, or are given up."""
        if self._start is not None and self._is_undisturbed():
            torch.set_rng_state(self._start)
        self._start = None
        self._left.clear()

    def _is_undisturbed(self) -> bool:
        """False if another thread has drawn, whose numbers must not come again."""
        generator = torch.default_generator
        state = _state_of(generator)
        if state == self._last:
            return True
        fresh = torch.Generator().manual_seed(generator.initial_seed())
        if state in self._left or state == _state_of(fresh):
            self._start = None
            raise UnsupportedError(
                f"torch's generator was seeded or restored before {here()}, after the captured "
                "function had asked for random numbers, which it draws later; seed it before "
                "the call"
            )
        return False
