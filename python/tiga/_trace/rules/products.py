"""Linear maps, matrix products and einsum. Each only names its operands' axes."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from tiga._core import refuse_product, refuse_term
from tiga._trace.autocast import autocast
from tiga._trace.contraction import Labels, contract
from tiga._trace.expr import Expr, Untraceable
from tiga._trace.operands import describe, integer, listed, number, result_type, wrap_dim
from tiga._trace.rules.arithmetic import add, mul
from tiga._trace.table import Result, rule

Factor: TypeAlias = Expr | Tensor

_SUBSCRIPTS = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


def _rank(x: Factor) -> int:
    if not isinstance(x, Expr | Tensor):
        raise TypeError(f"an operand of a product is {x!r}; pass a tensor")
    return len(x.shape) + isinstance(x, Expr)


def _batch(count: int) -> list[Hashable]:
    """Labels for leading axes, which pair off from the right."""
    return list(range(-count, 0))


def _require_ranks(name: str, operands: Sequence[Factor], *allowed: Sequence[int]) -> None:
    if any(_rank(x) not in ranks for x, ranks in zip(operands, allowed, strict=True)):
        wanted = " and ".join(" or ".join(map(str, ranks)) for ranks in allowed)
        raise ValueError(
            f"{name} got shapes {' and '.join(map(describe, operands))}; pass operands with "
            f"{wanted} axes"
        )


def _without_autocast() -> torch.autocast:
    """For the few products that it leaves alone on the CPU."""
    return torch.autocast("cpu", enabled=False)


def _common_type(*operands: Factor) -> torch.dtype:
    dtypes = list(dict.fromkeys(autocast(x.dtype, x) for x in operands))
    if len(dtypes) > 1:
        raise TypeError(
            f"a product has operands of {' and '.join(map(str, dtypes))}, and torch does not "
            "promote there; cast them to one dtype with .to()"
        )
    if dtypes[0] is torch.bool:
        raise Untraceable("products of bool values are not compiled")
    return dtypes[0]


def _product(operands: Sequence[Factor], inputs: Sequence[Labels], output: Labels) -> Expr:
    """Unlike einsum, these never broadcast an axis that they sum over."""
    if not any(isinstance(x, Expr) for x in operands):
        raise Untraceable("no factor is traced; multiply them first, and then add")
    result = contract(operands, inputs, output, _common_type(*operands))
    extents: dict[Hashable, int] = {}
    for x, labels in zip(operands, inputs, strict=True):
        for label, extent in zip(labels[::-1], x.shape[::-1], strict=False):
            if label not in output and extents.setdefault(label, extent) != extent:
                refuse_product(" and ".join(map(describe, operands)), extents[label], extent)
    return result


def _plus(product: Expr, term: Factor | None) -> Expr:
    """Adds a bias, which broadcasts to the product and never the other way."""
    if term is None:
        return product
    _common_type(product, term)
    total = add(product, term)
    if total.shape != product.shape:
        refuse_term(describe(term), describe(product))
    return total.to(product.dtype)


@rule("F.linear", mixed=True)
def linear(input: Factor, weight: Factor, bias: Factor | None = None) -> Expr:
    _require_ranks("linear", [weight], (1, 2))
    batch, out = _batch(_rank(input) - 1), ["out"][: _rank(weight) - 1]
    return _plus(_product([input, weight], [[*batch, "in"], [*out, "in"]], [*batch, *out]), bias)


@rule("torch.bilinear F.bilinear", mixed=True)
def bilinear(input1: Factor, input2: Factor, weight: Factor, bias: Factor | None = None) -> Expr:
    _require_ranks("bilinear", [input2, weight], [_rank(input1)], [3])
    batch = _batch(_rank(input1) - 1)
    labels: list[Labels] = [[*batch, "i"], [*batch, "j"], ["out", "i", "j"]]
    with _without_autocast():
        return _plus(_product([input1, input2, weight], labels, [*batch, "out"]), bias)


@rule("matmul linalg.matmul __matmul__", mixed=True)
def matmul(input: Factor, other: Factor) -> Expr:
    left, right = _rank(input), _rank(other)
    if 0 in (left, right):
        raise ValueError("matmul got an operand of shape (); multiply by it with *")
    rows, columns = ["row"][: left - 1], ["column"][: right - 1]
    labels = [[*_batch(left - 2), *rows, "k"], [*_batch(right - 2), "k", *columns]]
    return _product([input, other], labels, [*_batch(max(left, right) - 2), *rows, *columns])


@rule("__rmatmul__", mixed=True)
def rmatmul(input: Factor, other: Factor) -> Expr:
    return matmul(other, input)


@rule("mm", mixed=True)
def mm(input: Factor, mat2: Factor) -> Expr:
    _require_ranks("mm", [input, mat2], [2], [2])
    return matmul(input, mat2)


@rule("bmm", mixed=True)
def bmm(input: Factor, mat2: Factor) -> Expr:
    _require_ranks("bmm", [input, mat2], [3], [3])
    return matmul(input, mat2)


@rule("mv", mixed=True)
def mv(input: Factor, vec: Factor) -> Expr:
    _require_ranks("mv", [input, vec], [2], [1])
    with _without_autocast():
        return matmul(input, vec)


def _blend(term: Factor, product: Expr, beta: float | None, alpha: float | None) -> Expr:
    if alpha is not None:
        product = mul(product, alpha).to(product.dtype)
    if beta is None:
        return _plus(product, term)
    if number(beta) == 0:  # torch then ignores the term, even its NaNs
        return product
    _common_type(product, term)
    return add(product, term, alpha=beta).to(product.dtype)


@rule("addmm", mixed=True)
def addmm(
    input: Factor, mat1: Factor, mat2: Factor, *, beta: Any = None, alpha: Any = None
) -> Expr:
    return _blend(input, mm(mat1, mat2), beta, alpha)


@rule("addmv", mixed=True)
def addmv(input: Factor, mat: Factor, vec: Factor, *, beta: Any = None, alpha: Any = None) -> Expr:
    with _without_autocast():
        return _blend(input, mv(mat, vec), beta, alpha)


@rule("baddbmm", mixed=True)
def baddbmm(
    input: Factor, batch1: Factor, batch2: Factor, *, beta: Any = None, alpha: Any = None
) -> Expr:
    return _blend(input, bmm(batch1, batch2), beta, alpha)


@rule("outer ger", mixed=True)
def outer(input: Factor, vec2: Factor) -> Expr:
    _require_ranks("outer", [input, vec2], [1], [1])
    return contract([input, vec2], ["i", "j"], "ij", result_type(input, vec2))


@rule("torch.tensordot", mixed=True)
def tensordot(input: Factor, b: Factor, dims: Any = 2) -> Expr:
    ranks = _rank(input), _rank(b)
    if not isinstance(dims, list | tuple):
        if not 0 <= integer(dims) <= min(ranks):
            raise ValueError(f"dims is {dims}; pass a count from 0 to {min(ranks)}")
        dims = list(range(-dims, 0)), list(range(dims))
    mine, theirs = (
        [wrap_dim(dim, rank) for dim in listed((side,))]
        for side, rank in zip(dims, ranks, strict=True)
    )
    if not len(mine) == len(theirs) == len(set(mine)) == len(set(theirs)):
        raise ValueError(f"dims is {dims}; pass two lists of equally many different axes")
    left, right = list(range(ranks[0])), list(range(ranks[0], sum(ranks)))
    for label, axis in zip(mine, theirs, strict=True):
        right[axis] = label
    output = [label for label in left + right if label not in mine]
    return contract([input, b], [left, right], output, _common_type(input, b))


@rule("inner", mixed=True)
def inner(input: Factor, other: Factor) -> Expr:
    if 0 in (_rank(input), _rank(other)):
        return mul(input, other)
    left, right = _batch(_rank(input) - 1), list(range(_rank(other) - 1))
    return _product([input, other], [[*left, "k"], [*right, "k"]], [*left, *right])


def _subscripts(text: str, rank: int) -> list[Hashable] | None:
    """The labels that `text` gives to `rank` axes, if it can."""
    before, dots, after = text.partition("...")
    spare = rank - len(before) - len(after)
    if not _SUBSCRIPTS.fullmatch(text) or spare < 0 or (spare and not dots):
        return None
    return [*before, *_batch(spare), *after]


def _parse(equation: str, operands: Sequence[Factor]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    parsed = [_subscripts(term, _rank(x)) for term, x in zip(terms, operands, strict=False)]
    inputs: list[Labels] = [labels for labels in parsed if labels is not None]
    if not len(terms) == len(inputs) == len(operands):
        raise ValueError(
            f"the equation {equation!r} does not fit shapes {', '.join(map(describe, operands))}; "
            "give each operand a letter for each axis, or one '...' for some"
        )
    counts = Counter(label for labels in inputs for label in labels)
    dotted = sum(isinstance(label, int) for label in counts)
    if not arrow:
        once = [label for label, count in counts.items() if isinstance(label, str) and count == 1]
        right = "..." + "".join(sorted(once))
    output = _subscripts(right, len(right) + (dotted - 3 if "..." in right else 0))
    if output is None or len(set(output)) < len(output) or not counts.keys() >= set(output):
        raise ValueError(
            f"the equation {equation!r} has the output {right!r}; use only the operands' letters "
            "there, each at most once"
        )
    return inputs, output


@rule("torch.einsum", result=Result.VIEW, mixed=True)
def einsum(equation: str, *arguments: Any) -> Expr:
    operands = listed(arguments)
    inputs, output = _parse(equation, operands)
    summed = [label for labels in inputs for label in set(labels) if label not in output]
    if len(set(summed)) < len(summed):
        return contract(operands, inputs, output, _common_type(*operands))
    # With no sum over a pair of operands, torch multiplies elementwise, and so promotes.
    dtype = result_type(*operands)
    if not dtype.is_floating_point and dtype is not torch.int64:
        raise Untraceable(f"it is not compiled on {dtype} values; call .long() on them")
    return contract(operands, inputs, output, dtype)
