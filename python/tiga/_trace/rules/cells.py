"""The recurrent cells, which torch's modules call as single operations."""

from collections.abc import Callable, Sequence

from torch import Tensor

from tiga._core import Math
from tiga._trace.expr import Expr
from tiga._trace.operands import as_rows, scope_of
from tiga._trace.rules.activations import relu
from tiga._trace.rules.arithmetic import add, mul, sub
from tiga._trace.rules.joining import chunk
from tiga._trace.rules.products import Factor, linear
from tiga._trace.table import rule

Bias = Tensor | None


def _gates(
    input: Factor, hidden: Factor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias
) -> tuple[Expr, Expr]:
    scope = scope_of(input, hidden)
    return linear(as_rows(scope, input), w_ih, b_ih), linear(as_rows(scope, hidden), w_hh, b_hh)


def _define_plain(name: str, activation: Callable[[Expr], Expr]) -> None:
    @rule(name, mixed=True)
    def cell(
        input: Factor, hx: Factor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias = None, b_hh: Bias = None
    ) -> Expr:
        return activation(add(*_gates(input, hx, w_ih, w_hh, b_ih, b_hh)))


_define_plain("torch.rnn_tanh_cell", lambda x: x.apply(Math.TANH))
_define_plain("torch.rnn_relu_cell", relu)


@rule("torch.gru_cell", mixed=True)
def gru_cell(
    input: Factor, hx: Factor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias = None, b_hh: Bias = None
) -> Expr:
    fresh, old = (chunk(gates, 3, 1) for gates in _gates(input, hx, w_ih, w_hh, b_ih, b_hh))
    reset, update = ((fresh[gate] + old[gate]).apply(Math.SIGMOID) for gate in (0, 1))
    candidate = (fresh[2] + reset * old[2]).apply(Math.TANH)
    return add(mul(sub(hx, candidate), update), candidate)


@rule("torch.lstm_cell", mixed=True)
def lstm_cell(
    input: Factor,
    hx: Sequence[Factor],
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Bias = None,
    b_hh: Bias = None,
) -> tuple[Expr, Expr]:
    hidden, cell = hx
    gates = add(*_gates(as_rows(scope_of(input, *hx), input), hidden, w_ih, w_hh, b_ih, b_hh))
    write, keep, candidate, read = chunk(gates, 4, 1)
    write, keep, read = (gate.apply(Math.SIGMOID) for gate in (write, keep, read))
    memory = add(mul(keep, cell), write * candidate.apply(Math.TANH))
    return mul(read, memory.apply(Math.TANH)), memory
