"""The operations of one function or body, in program order, and the memory that they use."""

import weakref
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from torch import Tensor

from tiga._jit.modes import Modes
from tiga._jit.operation import Kind, Operation
from tiga._jit.symbol import Layout, Symbol, memory_of

# Far above an unrolled model, and reached by a runaway loop within seconds.
MAX_NODES = 200_000


class Node(NamedTuple):
    operation: Operation
    inputs: tuple[int, ...]
    """The slots of its operands, and then of its numbers."""
    outputs: range
    modes: Modes
    line: tuple[str, int]


class Tape:
    """Each value has a *slot*. No node gives a parameter, an outside tensor or a number."""

    def __init__(self, *, is_body: bool, modes: Modes | None = None) -> None:
        self.is_body = is_body
        self.modes = modes or Modes.now()
        self.nodes: list[Node] = []
        self.layouts: dict[int, Layout] = {}
        self.memory: list[int] = []
        self.requires_grad: list[bool] = []
        """Whether each value may. A body's inputs may differ from one run to the next."""

        self.parameters: list[int] = []
        self.outside: dict[int, Tensor] = {}
        self.numbers: dict[int, float] = {}
        self.symbols: list[weakref.ref[Symbol]] = []

        self.touched: dict[Hashable, int] = {}
        self.written: set[Hashable] = set()
        self.read: dict[Hashable, tuple[Tensor, str]] = {}
        """By memory, the tensors whose data a body took as it was captured, and the calls."""
        self.has_effects = False
        self.exposed: list[int] = []
        """The slots to which a body takes gradients."""
        self._unshared: set[Hashable] = set()
        self._given_grad: set[Hashable] = set()
        self._slots: dict[int, int] = {}
        self._number_slots: dict[Operation, tuple[int, ...]] = {}

    def successor(self) -> "Tape":
        """The empty tape of the next stage."""
        return Tape(is_body=False, modes=self.modes)

    def parameter(self, layout: Layout, line: tuple[str, int]) -> Symbol:
        memory = object()
        self.parameters.append(self._new_slot(layout, memory, requires_grad=self.modes.grad))
        return Symbol.on(self, self.parameters[-1], memory, line)

    def slot_of(self, tensor: Tensor) -> int:
        if type(tensor) is Symbol and tensor._tape is self:
            return tensor._slot
        slot = self._slots.get(id(tensor))
        if slot is None:
            requires = self.is_body or tensor.requires_grad
            slot = self._new_slot(Layout.of(tensor), memory_of(tensor), requires_grad=requires)
            self._slots[id(tensor)], self.outside[slot] = slot, tensor
        return slot

    def may_require_grad(self, tensor: Tensor) -> bool:
        return self.requires_grad[self.slot_of(tensor)] or memory_of(tensor) in self._given_grad

    def owns(self, tensor: Tensor) -> bool:
        """Whether it is a contiguous tensor that this tape made, and no other has its memory."""
        return (
            type(tensor) is Symbol
            and tensor._memory in self._unshared
            and tensor._layout == tensor._layout.densified()
        )

    def record(
        self, operation: Operation, operands: Sequence[Tensor], modes: Modes, line: tuple[str, int]
    ) -> list[Symbol]:
        if len(self.nodes) == MAX_NODES:
            raise ValueError(
                f"the function reached {operation.name} after {MAX_NODES:,} operations, which is "
                "the limit; a Python loop unrolls, so use tg.repeat"
            )
        inputs = (*map(self.slot_of, operands), *self._slots_for_numbers(operation))
        sources = range(len(operands)) if operation.sources is None else operation.sources
        flows = modes.grad and any(self.may_require_grad(operands[i]) for i in sources)
        for memory in (memory_of(operands[i]) for i in operation.writes):
            self.written.add(memory)
            if flows:
                self._given_grad.add(memory)
        self.has_effects |= operation.kind is Kind.EFFECT

        first, symbols = len(self.memory), []
        for position, layout in enumerate(operation.outputs):
            if position in operation.shares:
                memory = memory_of(operands[operation.shares[position]])
                self._unshared.discard(memory)
            else:
                self._unshared.add(memory := object())
            slot = self._new_slot(layout, memory, requires_grad=flows)
            symbols.append(Symbol.on(self, slot, memory, line))
        self.symbols += map(weakref.ref, symbols)
        self.nodes.append(Node(operation, inputs, range(first, len(self.memory)), modes, line))
        return symbols

    def _slots_for_numbers(self, operation: Operation) -> tuple[int, ...]:
        if not operation.numbers:
            return ()
        if operation not in self._number_slots:
            slots = [self._new_slot(None, object(), requires_grad=False) for _ in operation.numbers]
            self.numbers.update(zip(slots, operation.numbers, strict=True))
            self._number_slots[operation] = tuple(slots)
        return self._number_slots[operation]

    def _new_slot(self, layout: Layout | None, memory: Hashable, *, requires_grad: bool) -> int:
        slot = len(self.memory)
        self.memory.append(self.touched.setdefault(memory, len(self.touched)))
        differentiable = layout is not None and (
            layout.dtype.is_floating_point or layout.dtype.is_complex
        )
        self.requires_grad.append(requires_grad and differentiable)
        if layout is not None:
            self.layouts[slot] = layout
        return slot
