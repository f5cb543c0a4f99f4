"""Matrix products and einsum against eager torch, with two orders of gradient to every operand."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import tiga as tg
from kernels import DST, GRAPH, SRC, assert_same_to_second_order, kernel_of, randn, summed

# GRAPH has five edges, so the extents of 5 here test that a weight is never taken for rows.
FIELDS = {"x": (5,), "y": (3,), "m": (2, 5), "n": (5, 3), "q": (3, 3), "s": ()}
WEIGHTS = {
    "W": (3, 5),
    "V": (5, 5),
    "v": (5,),
    "b": (3,),
    "T": (2, 5, 3),
    "B": (4, 5, 3),
    "one": (1, 5, 3),
    "rows": (5, 5, 3),
}

PRODUCTS = {
    "linear": """
        F.linear(x, W); F.linear(x, V, v); F.linear(m, weight=W, bias=b); F.linear(x, v)
        F.linear(x, W, y); F.bilinear(x, y, B); F.bilinear(x, y, rows, v)
    """,
    "matmul": """
        x @ V; x @ v; m @ n; W @ n; v @ n; m @ one; m @ rows; m.matmul(W.T); m[:, :, None] @ T
        torch.mm(x, V); x.mv(v); m.bmm(n); torch.bmm(rows, q); torch.linalg.matmul(q, q)
    """,
    "affine": """
        torch.addmm(v, x, V); y.addmm(x, W.T, beta=2, alpha=0.5); torch.addmv(s, x, v, beta=0)
        torch.baddbmm(b, m, n, alpha=3); torch.outer(s, v); torch.inner(m, W); x.inner(b[0])
        torch.tensordot(m, T); torch.tensordot(n, T, ([2, 1], [-1, 1])); torch.tensordot(y, b, 0)
        torch.linalg.vecdot(x, v)
    """,
    "einsum": """
        einsum("ei,oi->eo", x, W); einsum("ehi,hio->eho", m, T); einsum("ei,eio->eo", x, n)
        einsum("...i,ji", x, W); einsum("ai,bi", x, W); einsum("e...i,e...i->e...", m, m)
        einsum("ei,ej->eji", [x, y]); einsum("eii->ei", q); einsum("eii", q); einsum("eij->ej", n)
        einsum("ei,ii->ei", x, V); einsum("eio,eo->ei", rows, y); einsum("e,i->ei", s, v)
    """,
    "several": """
        einsum("ei,oij,ej->eo", x, B, y); einsum("oi,ij,ej,e->eo", W, V, x, s)
        einsum("ei,ei,i->e", x, x, v); einsum("ei,ei->e", x, s[:, None])
        einsum("ej,,k->ek", y, b[0], v)
        einsum(x, [0, 1], W, [2, 1], [0, 2]); einsum("eij,ejk,ekl->eli", m, n, q)
    """,
}


def evaluate(text, values):
    return eval(text, {"torch": torch, "F": F, "einsum": torch.einsum} | values)


def operands():
    shapes = {name: (4, *shape) for name, shape in FIELDS.items()} | WEIGHTS
    return {name: randn(*shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}


def run(texts, values):
    """The messages' sum, compiled and eagerly. Half the fields come from each end."""

    def message(fields):
        parts = [evaluate(text, values | fields) for text in texts]
        return torch.cat([part.reshape(part.size(0), -1).sin() for part in parts], 1)

    def edge(src, dst, edge):
        return message({name: (src if name in "xnq" else dst)[name] for name in FIELDS})

    actual = kernel_of(edge)(GRAPH, ndata={name: values[name] for name in FIELDS})
    gathered = {name: values[name][SRC if name in "xnq" else DST] for name in FIELDS}
    return actual, summed(message(gathered))


@pytest.mark.parametrize("group", PRODUCTS)
def test_values_and_two_derivatives(group):
    texts = [text.strip() for line in PRODUCTS[group].splitlines() for text in line.split(";")]
    values = operands()
    assert_same_to_second_order(*run(list(filter(None, texts)), values), list(values.values()))


def test_integer_products_are_exact():
    x, w = torch.arange(12).view(4, 3) + 2**40, torch.arange(6).view(3, 2)
    actual = kernel_of(lambda src, dst, edge: src.x @ w)(GRAPH, src={"x": x})
    assert_close(actual, summed(x[SRC] @ w))


@pytest.mark.parametrize(
    "text",
    [
        "V @ x",
        "x @ x",
        "x @ n",
        "s @ V",
        "torch.inner(x, x)",
        "F.linear(x, x)",
        "einsum('ei,ej->ij', x, x)",
        "einsum('ei,oi->oe', x, V)",
        "einsum('ei,fi->ef', x, x)",
        "einsum('ei,ie->ei', x, V)",
        "einsum('ee->e', x)",
    ],
)
def test_a_product_that_sums_or_moves_the_rows_is_not_compiled(text):
    with pytest.raises(tg.UnsupportedError, match="across the edge axis"):
        run([text], operands())


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("F.linear(y, W)", ValueError, r"\(E, 3\) and \(3, 5\) pairs axes of extents 3 and 5"),
        ("s[:, None] @ V", ValueError, "sums over axes of extents 1 and 5; make them equal"),
        ("F.linear(x, W.float())", TypeError, "float64 and torch.float32.* cast them"),
        ("F.linear(x, V[:1], v)", ValueError, r"\(5,\) does not fit a product of shape \(E, 1\)"),
        ("m.mm(V)", ValueError, r"mm got shapes \(E, 2, 5\) and \(5, 5\); .* 2 and 2 axes"),
        ("einsum('ei,i->e', m, v)", ValueError, r"does not fit shapes \(E, 2, 5\), \(5,\)"),
        ("einsum('ei->ek', x)", ValueError, "has the output 'ek'"),
        ("einsum('eii->e', m)", ValueError, "extents 2 and 5 in one operand"),
    ],
)
def test_mistakes(text, error, message):
    with pytest.raises(error, match=message):
        run([text], operands())
