"""Each function as a program on the graph of its index.

The inputs are `src`; then, where they apply, `out`, and the position that marks an empty slot.
"""

import functools
from collections.abc import Callable

import torch

from tiga import _core
from tiga._core import Combine, DType, Math, Value
from tiga._host.devices import Device
from tiga._host.tensors import DTYPES
from tiga._running.compiled import Compiled

_CORE_DTYPES = {theirs: ours for ours, theirs in DTYPES.items()}
_WORKING = {DType.float16: DType.float32, DType.bfloat16: DType.float32, DType.bool: DType.int64}
_FLOATS_ONLY = ("logsumexp", "softmax", "log_softmax")

Results = list[Value]


class _Program:
    """A builder on one graph, with values of one dtype and feature shape."""

    def __init__(self, dtype: DType, features: tuple[int, ...], index_type: DType) -> None:
        sets = _core.Sets()
        self.slots, self.entries = sets.add_domain("slot"), sets.add_domain("entry")
        _, self.map = sets.add_relation(self.entries, self.slots, self.slots, index_type)
        self.b = _core.Builder(sets)
        self.dtype, self.features, self.index_type = dtype, features, index_type
        self.working = _WORKING.get(dtype, dtype)
        self.names: list[str] = []

    def read(self, name: str, domain: _core.Domain) -> Value:
        self.names.append(name)
        return self.b.cast(self.b.add_input(domain, self.dtype, self.features), self.working)

    def stored(self, value: Value) -> Value:
        return self.b.cast(value, self.dtype)

    def math(self, math: Math, *operands: Value | int) -> Value:
        """Numbers take the dtype of the last value."""
        dtype = self.b.dtype([x for x in operands if isinstance(x, Value)][-1])
        values = [x if isinstance(x, Value) else self.b.constant(x, dtype) for x in operands]
        return self.b.math(math, values)

    def count(self, less: int = 0) -> Value:
        """The entries of each slot, but at least one."""
        return self.math(Math.MAX, self.math(Math.SUB, self.b.degree(self.map), less), 1)

    def has_entries(self) -> Value:
        return self.math(Math.LESS, 0, self.b.degree(self.map))


def _sum(p: _Program, x: Value, out: Value | None) -> Results:
    total = p.b.reduce(Combine.SUM, x, p.map)
    return [p.stored(total if out is None else p.math(Math.ADD, out, total))]


def _mul(p: _Program, x: Value, out: Value | None) -> Results:
    product = p.b.reduce(Combine.PROD, x, p.map)
    return [p.stored(product if out is None else p.math(Math.MUL, out, product))]


def _mean(p: _Program, x: Value, out: Value | None, *, floors: bool) -> Results:
    is_float = DTYPES[p.dtype].is_floating_point
    wide = p.working if is_float else DType.int64
    total, count = p.b.reduce(Combine.SUM, p.b.cast(x, wide), p.map), p.b.cast(p.count(), wide)
    if out is not None:
        total = p.math(Math.ADD, p.b.cast(out, wide), total)
    mean = p.math(Math.DIV, total, count)
    if floors and not is_float:
        rounded_up = p.math(Math.LESS, p.math(Math.REM, total, count), 0)
        mean = p.math(Math.SUB, mean, p.b.cast(rounded_up, wide))
    return [p.stored(mean)]


def _extreme(p: _Program, x: Value, out: Value | None, *, largest: bool, arg: bool) -> Results:
    best = p.b.reduce(Combine.MAX if largest else Combine.MIN, x, p.map)
    winner = p.b.reduce(Combine.ARGMAX if largest else Combine.ARGMIN, x, p.map)
    if out is None:
        wins = p.math(Math.LESS_EQUAL, 0, winner) if arg else p.has_entries()
    else:  # as if `out` were the first entry: it wins a tie, and a NaN beats every number
        loses = p.math(Math.LESS_EQUAL, *((best, out) if largest else (out, best)))
        wins = p.math(Math.AND, p.math(Math.NOT, loses), p.math(Math.EQUAL, out, out))
    value = p.stored(p.math(Math.SELECT, wins, best, 0 if out is None else out))
    if not arg:
        return [value]
    p.names.append("length")
    nowhere = p.b.add_input(_core.UNIFORM, DType.int64, ())
    return [value, p.math(Math.SELECT, wins, p.b.cast(winner, DType.int64), nowhere)]


def _std(p: _Program, x: Value, out: Value | None, *, unbiased: bool) -> Results:
    variance = p.b.reduce_variance(x, p.map, unbiased)
    if out is not None:  # it joins the sum of squares
        share = p.math(Math.DIV, out, p.b.cast(p.count(less=int(unbiased)), p.working))
        variance = p.math(Math.ADD, variance, share)
    return [p.stored(p.b.safe_sqrt(variance))]


def _logsumexp(p: _Program, x: Value, out: Value | None) -> Results:
    reduced = p.b.reduce_logsumexp(x, p.map)
    if out is None:
        return [p.stored(p.math(Math.SELECT, p.has_entries(), reduced, 0))]
    return [p.stored(p.b.log_add_exp(out, reduced))]


_REDUCTIONS: dict[str, Callable[[_Program, Value, Value | None], Results]] = {
    "sum": _sum,
    "mul": _mul,
    "mean": functools.partial(_mean, floors=True),
    "truncated_mean": functools.partial(_mean, floors=False),
    "max": functools.partial(_extreme, largest=True, arg=False),
    "min": functools.partial(_extreme, largest=False, arg=False),
    "max_and_arg": functools.partial(_extreme, largest=True, arg=True),
    "min_and_arg": functools.partial(_extreme, largest=False, arg=True),
    "std": functools.partial(_std, unbiased=False),
    "unbiased_std": functools.partial(_std, unbiased=True),
    "logsumexp": _logsumexp,
    "softmax": lambda p, x, _: [p.stored(p.b.edge_softmax(x, p.map))],
    "log_softmax": lambda p, x, _: [p.stored(p.b.edge_log_softmax(x, p.map))],
}
WITH_ARG = frozenset({"max_and_arg", "min_and_arg"})
PER_ENTRY = frozenset({"softmax", "log_softmax"})


def _results(name: str, p: _Program, with_out: bool) -> Results:
    if name == "gather":
        p.names.append("src")
        return [p.b.gather(p.b.add_input(p.slots, p.dtype, p.features), p.map)]
    if name == "is_last":
        ids = p.b.item_id(p.entries, p.index_type)
        return [p.math(Math.EQUAL, ids, p.b.gather(p.b.reduce(Combine.MAX, ids, p.map), p.map))]
    src = p.read("src", p.entries)
    return _REDUCTIONS[name](p, src, p.read("out", p.slots) if with_out else None)


@functools.lru_cache(maxsize=1024)
def program(
    name: str,
    dtype: torch.dtype,
    features: tuple[int, ...],
    device: Device,
    index_type: DType,
    with_out: bool = False,
) -> Compiled:
    """Call it with a graph and inputs that are on `device`."""
    if name in _FLOATS_ONLY and not dtype.is_floating_point:
        raise ValueError(f"src has dtype {dtype}; {name} needs floats, so convert it with .float()")
    if dtype not in _CORE_DTYPES:
        known = ", ".join(dtype.name for dtype in DTYPES)
        raise TypeError(f"src has dtype {dtype}; convert it to one of {known}")
    p = _Program(_CORE_DTYPES[dtype], features, index_type)
    compiled = Compiled(p.b.finish(_results(name, p, with_out)), p.names, device)
    compiled.title = f"scatter_{name}"
    return compiled
