"""Plain tensor code as programs, by the rules that trace `edge()`.

One operand leads: its first axis is the rows, whose number the program does not know. The rule
decides for each other operand whether it has those rows too, or is the same for all of them.
"""

import dataclasses
import math
from collections.abc import Collection, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from tiga import _core
from tiga._host.devices import device_for
from tiga._jit import probe
from tiga._jit.call import Form, Returns
from tiga._jit.operation import Kind, Operation
from tiga._jit.routine import compiled_for
from tiga._jit.symbol import Layout
from tiga._jit.totals import total
from tiga._trace.expr import Expr, Untraceable
from tiga._trace.scope import Scope, Trace
from tiga._trace.table import FUNCTIONS, Result, Rule
from tiga._trace.value import Traced

# A row's values cross the stages of a kernel in scratch memory, many rows at a time.
_WIDEST_ROW = 1 << 20
# Products in kernels are not blocked for matrices beyond the caches, as a BLAS's are.
_LARGEST_WEIGHT = 1 << 16
# An axis up to this long may well be features, even if a graph has as many nodes or edges.
_SURELY_FEATURES = 64
_ELEMENTWISE = ("activations", "arithmetic", "elementary", "logic")


class _Operand(Tensor):
    """An operand that does not lead. A rule may bind it, but not compute with it."""

    position: int

    @staticmethod
    def at(position: int, layout: Layout) -> "_Operand":
        operand = Tensor._make_wrapper_subclass(
            _Operand, layout.shape, dtype=layout.dtype, device=layout.device
        )
        operand.position = position
        return operand

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def __torch_dispatch__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise Untraceable("its rule needs the data of an operand")


class _Scope(Scope):
    def __init__(self, lead: Layout) -> None:
        sets = _core.Sets()
        domain = sets.add_domain("row") if lead.shape else _core.UNIFORM
        trace = Trace(sets, lead.device, watches_sizes=False)
        super().__init__(trace, "row", domain, lead.shape[0] if lead.shape else 1)
        self.extents: list[int] = []
        """Those that are part of the program."""

    def outside(self, tensor: Tensor, *, by_row: bool) -> Expr:
        if type(tensor) is not _Operand or tensor.device != self.trace.device:
            raise Untraceable("it needs a tensor that is no operand, or is on another device")
        shape = tuple(tensor.shape[1:] if by_row else tensor.shape)
        if math.prod(shape) > (_WIDEST_ROW if by_row else _LARGEST_WEIGHT):
            raise Untraceable("an operand is too wide")
        self.extents += shape
        domain = self.domain if by_row else _core.UNIFORM
        return Expr(
            self, self.trace.bind("", tensor, domain, tensor.dtype, shape), tensor.dtype, shape
        )


def describe(form: Form, layouts: Sequence[Layout], counts: Collection[int]) -> Operation | None:
    """The call as a program, or as a view that is none, if a rule knows it.

    `counts` are the graphs' numbers of nodes and edges, which no program should have in it.
    """
    rule = FUNCTIONS.get(form.function)
    if (rule is not None and rule.random) or not layouts:
        return None
    if any(layout.strides is None for layout in layouts):
        return None
    view = None
    try:
        if rule is not None and _may_share(rule, layouts):
            view = probe.view(form, layouts)
            if not view.outputs:
                return view
        program = _trace(form, rule, layouts, counts)
    except Exception:  # What torch makes of the call, an error perhaps, is found another way.
        return view
    if view is None or program is None:
        return view or program
    if [x.shape for x in program.outputs] != [x.shape for x in view.outputs]:
        return view
    if not view.shares:
        return program if program.outputs == view.outputs else view
    return dataclasses.replace(program, kind=Kind.VIEW, outputs=view.outputs, shares=view.shares)


def _may_share(rule: Rule, layouts: Sequence[Layout]) -> bool:
    if rule.name == "torch.einsum":
        return len(layouts) == 1
    return rule.result in (Result.VIEW, Result.OVERLAPPING)


def _is_elementwise(rule: Rule) -> bool:
    copies = rule.result is Result.CONVERTED or rule.name.endswith(".clone")
    return copies or rule.function.__module__.endswith(_ELEMENTWISE)


def _lead(rule: Rule | None, layouts: Sequence[Layout]) -> int:
    if rule is None or not rule.broadcasts:
        return 0
    ranks = [(len(x.shape), x.shape[:1] != (1,)) for x in layouts]
    return ranks.index(max(ranks))


def _trace(
    form: Form, rule: Rule | None, layouts: Sequence[Layout], counts: Collection[int]
) -> Operation | None:
    first = _lead(rule, layouts)
    lead = layouts[first]
    rank = len(lead.shape)
    is_product = rule is not None and rule.function.__module__.endswith("products")
    ordered = [lead] if is_product else [x for x in layouts if len(x.shape) >= rank]
    if not all(map(Layout.is_row_major, ordered)) or any(0 in x.shape[1:] for x in layouts):
        return None
    scope = _Scope(lead)
    operands: list[Tensor] = [_Operand.at(i, layout) for i, layout in enumerate(layouts)]
    if rank == 0:  # Each stands as one row, so that none outranks another in promotion.
        if rule is None or not _is_elementwise(rule):
            return None
        operands = [Traced.of(scope.outside(x, by_row=False)) for x in operands]
    else:
        operands[first] = Traced.of(scope.outside(operands[first], by_row=True))
    before = operands[0]._expr if type(operands[0]) is Traced else None

    summed = total(form, operands, scope) if rank else None
    if summed is None and rule is None:
        return None
    result = form.call(operands) if summed is None else Traced.of(summed)
    returns, made = Returns.of(result, operands)
    rebinds = type(operands[0]) is Traced and operands[0]._expr is not before
    exprs = [x._read(scope) for x in ([operands[0]] if rebinds else made) if type(x) is Traced]
    if len(exprs) != len(made) + rebinds or scope.refusal or scope.count_uses:
        return None
    if not exprs:
        is_same = returns.leaves == (("operand", 0),)
        return Operation.of_call(form, Kind.OPAQUE, returns, ()) if is_same else None

    scope.extents += [extent for x in exprs for extent in x.shape]
    if any(x.size > _WIDEST_ROW or x.size == 0 for x in exprs) or any(
        extent > _SURELY_FEATURES and extent in counts for extent in scope.extents
    ):
        return None
    rows = lead.shape[:1] if summed is None else ()
    domain = scope.domain if summed is None else _core.UNIFORM
    outputs = [Layout.dense((*rows, *x.shape), x.dtype, lead.device) for x in exprs]
    values = [scope.builder.spread(x.stored(), domain) for x in exprs]
    kind = Kind.PROGRAM if rebinds else Kind.MATHS
    operation = Operation.of_call(form, kind, returns, outputs, rebinds=rebinds)
    _attach_program(operation, scope.trace, values, len(layouts))
    return operation


def _attach_program(
    operation: Operation, trace: Trace, values: list[_core.Value], operands: int
) -> None:
    program, used = trace.builder.finish_pruned(values)
    device = device_for(trace.device)
    exact = trace.has_float32_products and not device.allows_tf32()
    operation.compiled = compiled_for(program, device, exact)
    numbers: list[float] = []
    arguments = []
    for argument in map(trace.arguments.__getitem__, used):
        if isinstance(argument, _Operand):
            arguments.append(argument.position)
        else:
            assert not isinstance(argument, Tensor)
            arguments.append(operands + len(numbers))
            numbers.append(argument)
    operation.numbers, operation.arguments = numbers, tuple(arguments)
    read = [position for position in arguments if position < operands]
    operation.sources = () if operation.name == "detach" else read
