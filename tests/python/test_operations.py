"""Every traced operation against eager torch: values, dtypes, and two orders of gradient.

A group of expressions is one kernel, to save compile time. Each is Python text, so that a failure
can name it.
"""

import functools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import tiga as tg

ROWS = 9
NO_EDGES = tg.Graph.from_coo([], [], num_src=ROWS, num_dst=ROWS)

SMOOTH = {
    "arithmetic": """
        x + y; x - 2; 2 - x; x * s[:, None]; x / p; 3 / p; -x; +x; x + w; w * x; w - x; w / p
        torch.add(x, y, alpha=2); x.sub(other=y, alpha=0.5)
        torch.rsub(x, y); torch.mul(input=x, other=2)
        torch.true_divide(x, p); torch.addcmul(x, y, p, value=2); torch.addcdiv(x, y, p, value=3)
        torch.lerp(x, y, 0.3); x.lerp(y, p); x * rows; x * w[None]; x * w[0]; x * np.float32(2)
    """,
    "powers": """
        x**2; x**3; x**0; x**1; p**-1; p**-12
        p**0.5; p**-0.5; p**1.7; p**x; 2**x; torch.pow(2.5, x)
        x.square(); p.reciprocal(); p.sqrt(); p.rsqrt(); x.exp2(); x**40; x.pow(exponent=2.0)
    """,
    "rounding": """
        x.data // p.data; x.data // -0.3; 7 // p.data
        x % p; x % -0.7; 5 % p.detach(); torch.fmod(x, p); x.floor(); x.ceil()
        torch.div(x, p, rounding_mode="trunc"); x.div(p, rounding_mode="floor"); x.trunc(); x.frac()
        x.round(); x.round(decimals=1); (x * 99).round(decimals=-1); x.sign(); x.abs(); abs(x)
    """,
    "exponential": """
        x.exp(); x.expm1(); p.log(); p.log1p(); p.log2(); p.log10(); x.tanh(); x.sinh(); x.cosh()
        x.asinh(); (p + 1).acosh(); u.atanh(); x.sigmoid(); torch.special.expit(x); u.abs().logit()
        u.logit(eps=0.2); torch.logaddexp(x, y); torch.xlogy(x, p); torch.hypot(x, y)
    """,
    "trigonometric": """
        x.sin(); x.cos(); u.tan(); u.asin(); u.acos(); x.atan(); torch.atan2(x, y); x.sinc()
        x.erf(); x.deg2rad(); x.rad2deg(); torch.copysign(x, y)
    """,
    "tails": "(3 * x).erfc(); torch.special.ndtr(x)",
    "activations": """
        F.relu(x); x.relu(); F.leaky_relu(x, 0.2); F.elu(x, 2.0)
        F.celu(x, 0.5); F.selu(x); F.gelu(x)
        F.gelu(x, approximate="tanh"); F.silu(x); F.mish(x); F.softplus(x, 2, 1); F.logsigmoid(x)
        F.softsign(x); F.tanhshrink(x); F.softshrink(x)
        F.hardshrink(x, 0.3); F.hardtanh(x, -0.5, 1)
        F.relu6(5 * x); F.hardswish(3 * x); F.threshold(x, 0.1, 7); F.glu(x)
        F.prelu(x, w); F.prelu(m, w[:2]); F.prelu(s, w[:1]); F.rrelu(x); F.sigmoid(x); F.tanh(x)
    """,
    "modules": """
        nn.ReLU()(x); nn.ReLU(inplace=True)(x * 1); nn.LeakyReLU(0.3)(x); nn.ELU()(x); nn.SELU()(x)
        nn.CELU()(x); nn.GELU()(x); nn.SiLU(inplace=True)(x + 1); nn.Mish()(x); nn.Softplus()(x)
        nn.ReLU6()(x); nn.Hardswish()(x); nn.Hardtanh()(x); nn.Hardshrink()(x); nn.Softshrink()(x)
        nn.Tanh()(x); nn.Sigmoid()(x); nn.LogSigmoid()(x); nn.Softsign()(x); nn.Tanhshrink()(x)
        nn.Threshold(0, 1)(x); nn.GLU()(x); nn.RReLU().eval()(x); nn.Identity()(x); nn.Flatten()(m)
        nn.Dropout().eval()(x); nn.Unflatten(1, (2, 3))(x); nn.Softmax(1)(x); nn.LogSoftmax(-1)(x)
    """,
    "choices": """
        torch.where(x > y, x, y); torch.where(b, x, 0.0); torch.where(b, 2.0, x); x.where(b, y)
        x.clamp(-0.5, 0.5); x.clamp(min=y); x.clip(max=0.1); torch.clamp(x, w, p); x.clamp_min(0)
        x.clamp_max(y); torch.maximum(x, y); torch.min(x, y); x.max(other=w); torch.fmax(x, y)
        torch.fmin(x, y); x.masked_fill(b, 3); x.nan_to_num(); x.detach() * x; x.data * x
    """,
    "reductions": """
        x.sum(-1); x.sum(axis=1, keepdims=True); m.sum((1, 2)); torch.sum(m, dim=[-2]); m.mean(1)
        x.prod(1); m.prod(-1, keepdim=True); x.amax(1); m.amin((1, 2)); x.max(1).values; x.nansum(1)
        m.min(dim=1, keepdim=True)[0]; x.logsumexp(1); x.var(1); x.std(1, unbiased=False)
        m.var((1, 2), correction=2, keepdim=True); torch.std_mean(x, 1)[1]; x.cumsum(1); m.cumsum(1)
        x.cumprod(-1); torch.linalg.vecdot(x, y); x.diff(); x.diff(n=2); x.nanmean(1)
        x.logcumsumexp(1); m.logcumsumexp(-1)
    """,
    "norms": """
        x.norm(dim=-1); x.norm(1, 1); torch.norm(x, p=3, dim=1, keepdim=True); m.norm(dim=(1, 2))
        x.norm(math.inf, 1); torch.linalg.norm(x, dim=1); torch.linalg.vector_norm(x, -1, dim=1)
        F.normalize(x); F.normalize(m, p=1, dim=-1); F.cosine_similarity(x, y)
        F.pairwise_distance(x, y); torch.cross(x[:, :3], y[:, 3:], dim=1)
        torch.linalg.cross(m, w[None, None, :3]); torch.linalg.matrix_norm(m)
    """,
    "layers": """
        x.softmax(-1); F.softmax(m, dim=1); F.log_softmax(x, 1); F.softmin(x, 1)
        F.layer_norm(x, (6,), w, w * 2); F.layer_norm(m, (2, 3)); F.rms_norm(x, (6,), w)
        F.batch_norm(x, w.detach(), w.detach().exp(), w, w); F.group_norm(x, 2, w, w)
        F.batch_norm(m, w[:2].detach(), w[:2].detach().exp())
    """,
    "views": """
        x.view(-1, 2, 3); x.view(x.size(0), 3, -1); m.reshape(m.shape[0], -1); x.view_as(m)
        x.reshape(*x.shape[:-1], 2, 3); torch.reshape(x, (-1, 6, 1))
        x.view(ROWS, 6, 1); m.flatten(1)
        x.unflatten(-1, (-1, 2)); s.unsqueeze(-1); x[:, None].squeeze(1); x[..., None].squeeze()
        m.permute(0, 2, 1); m.transpose(1, 2).contiguous(); m.mT; m.movedim(1, -1); s.view(-1, 1)
        s[:, None].expand(-1, 4); s[:, None].expand_as(x); w.expand(x.size(0), -1); w.expand_as(x)
        x.repeat(1, 2); w.repeat(x.shape[0], 1); m.tile((2,))
        x.repeat_interleave(2, dim=1); x.clone()
    """,
    "indexing": """
        x[:, 0]; x[:, -1]; x[..., :3]; x[:, 1:-1]; x[:, ::2]; x[:, 1::2]; x[:, ::4]; x[:, 1::3]
        x[:, [0, 1, 4, -1, 0]]; m[:, 1, [2, 0]]; m[:, None, :, 1]
        x[:, torch.tensor([3, 1])]; x[...]
        x[:, w > 0]; x[:, 4:2]; x.select(1, 2); x.narrow(1, -3, 2); x.flip(1); m.flip((1, 2))
        x.index_select(1, torch.tensor([5, 0])); x.roll(2, 1); m.roll((1, -1), (1, 2)); m.tril()
        m.triu(1); m.diagonal(dim1=1, dim2=2); m.diagonal(1, -2, -1); m.diagonal(-1, 2, 1)
    """,
    "joining": """
        torch.cat([x, y], -1); torch.cat((x, rows, s[:, None]), dim=1); torch.stack([x, y], 1)
        torch.stack([s, s * 2], dim=-1); torch.hstack([x, y]); torch.column_stack([s, x])
        x.split(4, 1)[1]; torch.split(x, [1, 5], dim=-1)[1]; x.chunk(4, -1)[2]; m.unbind(1)[1]
        x.tensor_split(4, 1)[2]; x.tensor_split([1, 3], 1)[1]
        F.pad(x, (1, 2)); F.pad(x, (-1, 1), value=3)
        F.pad(m, (0, 1, 1, 0)); torch.cat([x, x.new_zeros(x.size(0), 3)], 1); torch.cat([x, i], 1)
        torch.zeros_like(x); torch.full_like(s, 2.5); x + torch.ones(x.shape); x.new_ones(6) * x
        torch.ones(x.size(0), 2, dtype=x.dtype, device=x.device); x.new_full((x.size(0),), 3)
        x * x.new_tensor([1, 2, 3, 4, 5, 6]); x * w.type_as(x); torch.zeros((x.size(0), 1)) + x
    """,
}

# Inputs here sit on every kink, and tie with each other.
KINKS = """
    k.relu(); F.leaky_relu(k, 0.1); F.elu(k, 2); F.selu(k); F.hardtanh(k); F.relu6(2 * k); k.abs()
    F.hardswish(k); F.softshrink(k, 1); F.hardshrink(k, 1); F.threshold(k, 1, 5); k.sinc()
    F.softplus(k); F.logsigmoid(k); F.mish(k); k.asinh(); k.clamp(-1, 1); k.clamp(min=0)
    k.clamp(k.flip(1), 2 + 0 * k); torch.maximum(k, k.flip(1)); torch.fmax(k, k.flip(1)); k.amax(1)
    k.max(1).values; k.min(1).values; k.prod(1); k.cumprod(1); (0 * k).norm(dim=1); k**2; k**0
    (0 * k).std(1); k.norm(3, 1); k.norm(math.inf, 1); torch.logaddexp(k, k.flip(1))
    F.softplus(500 * k); F.logsigmoid(500 * k); F.elu(500 * k); F.silu(500 * k); F.mish(500 * k)
    (500 * k).softmax(1); (500 * k).logsumexp(1); F.normalize(0 * k); F.cosine_similarity(0 * k, k)
    k.clamp(max=1); k.clamp(1, 1); k.clamp_min(k.flip(1)); k.clamp(max=k.flip(1)); k.fmin(k.flip(1))
    k.clamp(k.flip(1), k.roll(1, 1) + 0.5); k.clamp(0 * k, 0 * k); (k / 4).logit(0.25)
    F.normalize(k[:, :1], eps=1)
"""

EXACT = {
    "comparisons": """
        x == y; x != x; x < 0; 0 < x; x <= w; w >= x
        i > 0.5; i >= j; b & (x > 0); b | True; True ^ b
        ~b; x.logical_and(i); torch.logical_or(b, i); b.logical_xor(x)
        i.logical_not(); b + b; b * b
        b.any(1); b.all(-1, keepdim=True); x.argmax(1); k.argmin(1); k.max(1).indices; b.max(1)[0]
        k.count_nonzero(1); torch.isclose(x, x + 1e-7); torch.heaviside(k, x); F.hardsigmoid(3 * x)
    """,
    "integers": """
        i + j; i - 3; i * j; i // j
        i % j; -7 // j; torch.fmod(i, j); i.div(j, rounding_mode="trunc")
        i / j; i**3; j**0; i & j; i | 1; ~i; i ^ j; i << 2; i >> 1; 1 << i.abs(); i.abs(); i.sign()
        i.floor(); i.relu(); i.clamp(-2, 2); i.sum(1)
        i.prod(1); i.cumsum(1); i.amax(1); i.min(1)[0]
        2 ** i.abs().char(); j.char() ** i.char(); b.sum(1); b.cumsum(1); b.diff(); b.prod(1)
    """,
    "promotion": """
        i + 0.5; i + b; b + 1; b * 2.0; i + x; i.char() + i.byte(); x.float() + x; x.float() * w[0]
        i * w[0]; i * torch.tensor(3); i.long() + i; i.exp(); i**0.0; i.clamp(min=0.5); b**2
        torch.where(b, 1, 0); torch.where(b, 1.0, 0); torch.where(b, i, x); x.long(); x.bool()
        i.to(torch.float64); i.to(x); x.to("cpu", torch.int16); i.type(torch.uint8); b.double()
        i.sum(1, dtype=torch.float64); torch.ones_like(x, dtype=torch.bool); torch.full(x.shape, 2)
        x.masked_fill(b, 1).int(); i.masked_fill(b, 2.0)
    """,
    "special values": """
        z.relu(); z.clamp(-1, 1); x.clamp(min=z); z.isnan(); z.isinf(); z.isfinite(); z.isposinf()
        z.nan_to_num(); z.nan_to_num(1, 2, 3); z.sign(); torch.fmax(z, x); torch.maximum(z, x)
        z.argmax(1); z.max(1).values; z.amin(1); z.asinh(); z.acosh(); z.sinh(); z.erfc(); z.atan()
        torch.logaddexp(z, z); z.logsumexp(1); F.softplus(z); z.log2(); z // 2; 1 // z; z.nansum(1)
        torch.hypot(z, x); torch.xlogy(k, z); F.hardtanh(z); torch.isclose(z, z)
        z.nanmean(1); z.aminmax(dim=1).min; torch.aminmax(m, dim=-1, keepdim=True).max
    """,
}


def expressions(text):
    return [part.strip() for line in text.splitlines() for part in line.split(";") if part.strip()]


@functools.cache
def fields():
    generator = torch.Generator().manual_seed(0)

    def normal(*shape):
        return torch.randn(*shape, dtype=torch.float64, generator=generator)

    def drawn(values, dtype):
        choice = torch.randint(len(values), (ROWS, 6), generator=generator)
        return torch.tensor(values, dtype=dtype)[choice]

    special = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1e-200, 1e200, -1e200, 1.0, 8.0, -3.0, 9.0]
    floats = {
        "x": normal(ROWS, 6),
        "y": normal(ROWS, 6),
        "p": normal(ROWS, 6).abs() + 0.3,
        "u": normal(ROWS, 6).tanh() * 0.95,
        "s": normal(ROWS),
        "m": normal(ROWS, 2, 3),
        "k": drawn([-3, -1, 0, 0, 1, 3], torch.float64),
        "w": normal(6),
        "rows": normal(ROWS, 6),
    }
    return {name: value.requires_grad_() for name, value in floats.items()} | {
        "i": drawn(range(-9, 10), torch.int32),
        "j": drawn([-4, -1, 1, 2, 3], torch.int32),
        "b": drawn([False, True], torch.bool),
        "z": drawn(special, torch.float64),
    }


def evaluate(texts, values):
    modules = {"torch": torch, "F": F, "nn": nn, "math": math, "np": np, "ROWS": ROWS}
    return tuple(eval(text, modules | values) for text in texts)


def compiled(texts, values):
    """Runs the expressions as a node(), which may return several values."""
    bound = {name: value for name, value in values.items() if name not in ("w", "rows")}

    class Kernel(tg.MessagePassing):
        def edge(self, src, dst, edge):
            return src.s

        def node(self, dst, aggregate):
            return evaluate(texts, values | {name: dst[name] for name in bound})

    kernel = Kernel()
    results = kernel(graph=NO_EDGES, ndata=bound)
    assert "eagerly" not in kernel.explain(), kernel.explain().splitlines()[-1]
    return results


def differences(names, actual, expected, tolerance=1e-9):
    problems = []
    for name, got, wanted in zip(names, actual, expected, strict=True):
        loose = 1e-5 if wanted.dtype is torch.float32 else tolerance
        try:
            torch.testing.assert_close(got, wanted, rtol=loose, atol=loose, equal_nan=True)
        except AssertionError as error:
            problems.append(f"{name}: {error}")
    return problems


def derivatives(results, inputs, order):
    """Gradients of a random weighting of the results, then of a random weighting of those."""
    generator = torch.Generator().manual_seed(1)
    found = []
    for _ in range(order):
        weights = [torch.randn(r.shape, dtype=r.dtype, generator=generator) for r in results]
        total = sum((r * w).sum() for r, w in zip(results, weights, strict=True))
        total = total + sum((0 * x * x).sum() for x in inputs)
        results = torch.autograd.grad(total, inputs, create_graph=True)
        found += results
    return found


def gradient_differences(texts, order):
    values = fields()
    leaves = {name: value for name, value in values.items() if value.requires_grad}
    names = [f"derivative {n + 1} by {name}" for n in range(order) for name in leaves]
    actual, expected = (
        derivatives(run(texts, values), list(leaves.values()), order)
        for run in (compiled, evaluate)
    )
    return differences(names, actual, expected, 1e-7)


def check(text, order):
    texts = expressions(text)
    with torch.set_grad_enabled(order > 0):
        assert not differences(texts, compiled(texts, fields()), evaluate(texts, fields()))
    if order and gradient_differences(texts, order):
        culprits = {text: found for text in texts if (found := gradient_differences([text], order))}
        pytest.fail(f"gradients differ: {culprits}")


@pytest.mark.parametrize("group", SMOOTH)
def test_values_and_two_derivatives(group):
    check(SMOOTH[group], order=2)


def test_gradients_at_kinks_ties_and_extremes():
    check(KINKS, order=1)


@pytest.mark.parametrize("group", EXACT)
def test_values_and_dtypes(group):
    check(EXACT[group], order=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_composed_functions_keep_relative_accuracy(dtype):
    texts = expressions("""
        x.sinh(); x.asinh(); (x / 9).atanh(); (x / 9).asin()
        (1 + x).acosh(); x.erfc(); F.softplus(-x)
        (x * 1e20).asinh(); torch.hypot(x * 1e30, x); (2 ** x.floor()).log2().floor()
    """)
    x = torch.cat([torch.logspace(-12, 0, 27), torch.linspace(1, 8, 27)]).view(ROWS, 6).to(dtype)
    values = {"x": x, "s": x[:, 0]}
    for text, got, wanted in zip(
        texts, compiled(texts, values), evaluate(texts, values), strict=True
    ):
        assert ((got - wanted).abs() <= 200 * torch.finfo(dtype).eps * wanted.abs()).all(), text


def test_writes_in_place():
    def body(x, y):
        m = x.clone()
        m[:, 0] = y[:, 1]
        m[:, 1:3] *= y[:, :2]
        m[..., ::4] += 1
        m[:, [5, 3]] = y[:, :2]
        m[m > 1.5] = 0.25
        column = m[:, 2]
        column.mul_(3).clamp_(min=-1)
        m -= y
        alias = m.double()
        alias /= 2
        cube = torch.zeros(x.size(0), 2, 3, dtype=x.dtype)
        cube[:, 1][:, 1:] = m[:, :2]
        cube[:, 0, 0].fill_(4)
        cube[:, 0, 2].copy_(x[:, 0])
        return torch.cat([F.relu(m, inplace=True), cube.flatten(1), y.clone().zero_()], 1)

    class Kernel(tg.MessagePassing):
        reducer = tg.per_edge()

        def edge(self, src, dst, edge):
            return body(src.x, dst.y)

    x, y = fields()["x"], fields()["y"]
    src, dst = torch.tensor([0, 3, 3, 8, 5]), torch.tensor([7, 1, 2, 1, 5])
    actual = Kernel()(graph=tg.Graph.from_coo(src, dst), ndata={"x": x, "y": y})
    expected = body(x[src], y[dst])
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(derivatives([actual], [x, y], 2), derivatives([expected], [x, y], 2))
