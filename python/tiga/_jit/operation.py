"""What a node of the graph does, apart from the tensors that it does it to."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from torch import Tensor

from tiga import _core
from tiga._jit.call import Form, Returns
from tiga._jit.symbol import Layout
from tiga._running.compiled import Compiled

if TYPE_CHECKING:
    from tiga._jit.routine import Routine

Kind = _core.FlowKind


@dataclass(eq=False, slots=True)
class Operation:
    """It holds no tensor. Two nodes are the same work if they have one of these, by identity."""

    name: str
    kind: Kind
    run: Callable[[Sequence[Tensor]], Sequence[Tensor]]
    """From the operands to the outputs, unfused."""
    outputs: Sequence[Layout]
    shares: Mapping[int, int] = field(default_factory=dict)
    """For each output that is a view, the operand whose memory it has."""
    writes: tuple[int, ...] = ()
    sources: Sequence[int] | None = None
    """The operands to which gradients may flow, if not all."""
    attributes: Callable[[], Mapping[str, str]] = dict

    compiled: Compiled | None = None
    numbers: Sequence[float] = ()
    arguments: tuple[int, ...] = ()
    """For each input of the program: a position among the operands, and then the numbers."""
    topology: _core.AnyGraph | None = None

    returns: Returns | None = None
    """For a torch call."""
    rebinds: bool = False
    """Whether the call writes to its first operand, which the output is to replace."""
    bodies: Mapping[str, Routine] = field(default_factory=dict)
    runs_once: bool = False
    """Whether a checkpoint may not run it again: it talks to other ranks, or uses autograd."""

    @staticmethod
    def of_call(
        form: Form, kind: Kind, returns: Returns, outputs: Sequence[Layout], **more: Any
    ) -> Operation:
        def run(operands: Sequence[Tensor]) -> Sequence[Tensor]:
            return returns.outputs(form.call(operands))

        return Operation(
            form.name, kind, run, outputs, attributes=form.attributes, returns=returns, **more
        )
