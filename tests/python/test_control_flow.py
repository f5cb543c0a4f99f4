"""`tg.cond`, `tg.repeat` and `tg.while_loop`, against Python's `if`, `for` and `while`."""

import warnings
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import tiga as tg
from kernels import GRAPH, SRC, assert_same_to_second_order, kernel_of, randn, summed

WEIGHTED = kernel_of(lambda src, dst, edge: edge.w * src.x)
once = pytest.mark.once
alone_and_captured = pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["alone", "jit"])


def step(x, w):
    return x + 0.1 * WEIGHTED(GRAPH, src={"x": x}, edge={"w": w}).sin()


def plain_steps(x, w, count):
    for _ in range(count):
        x = x + 0.1 * summed(w * x[SRC]).sin()
    return x


@alone_and_captured
@pytest.mark.parametrize("sign", [1, -1])
def test_cond_takes_one_branch(wrap, sign):
    x, w = randn(4, 2), randn(5, 1, seed=1)
    function = wrap(lambda x, s: tg.cond(s > 0, step, lambda x, w: x * w.sum(), (x.cos(), w)))
    expected = plain_steps(x.cos(), w, 1) if sign > 0 else x.cos() * w.sum()
    assert_same_to_second_order(function(x, torch.tensor([sign])), expected, [x, w])


@once
@alone_and_captured
def test_a_branch_that_is_not_taken_has_no_effect(wrap):
    def function(x, count, flag):
        def failing():
            count.add_(1)
            return x[torch.tensor([9, 9])] + torch.rand(2)

        return tg.cond(flag, failing, lambda: x.add_(1)) + count

    x, count, state = torch.zeros(2), torch.zeros(()), torch.get_rng_state()
    result = wrap(function)(x, count, torch.tensor(False))
    assert (result.tolist(), x.tolist(), count.item()) == ([1, 1], [1, 1], 0)
    assert torch.equal(torch.get_rng_state(), state)
    with pytest.raises(IndexError):
        wrap(function)(x, count, True)


@pytest.mark.parametrize("count", [0, 1, 2, 21])
def test_repeat_with_and_without_gradients(count):
    x, w, traces = randn(4, 2), randn(5, 1, seed=1), []

    def body(x):
        traces.append(None)
        return step(x, w)

    expected = plain_steps(x * w[0], w, count)
    assert_same_to_second_order(tg.repeat(x * w[0], body, iterations=count), expected, [x, w])
    assert len(traces) == 1
    with torch.no_grad():
        assert_close(tg.repeat(x * w[0], body, iterations=count), expected)


@alone_and_captured
def test_while_loop_with_a_tuple_for_state(wrap):
    x, w = randn(4, 2), randn(5, 1, seed=1)

    def function(x, end):
        initial = x, torch.tensor(0), w
        return tg.while_loop(
            initial,
            lambda x, i, w: i < end,
            lambda x, i, w: (step(x, w), i + 1, w),
            max_iterations=99,
        )

    for end in (0, 23):
        y, count, _ = wrap(function)(x, torch.tensor(end))
        assert count == end
        assert_same_to_second_order(y * w[0], plain_steps(x, w, end) * w[0], [x, w])
    with torch.no_grad():
        assert_close(wrap(function)(x, torch.tensor(4))[0], plain_steps(x, w, 4))


@once
def test_reaching_max_iterations_warns_at_the_users_line():
    def halve(limit):
        return tg.while_loop(
            torch.tensor(8.0), lambda x: x > 1, lambda x: x / 2, max_iterations=limit
        )

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert halve(3) == 1
    with pytest.warns(RuntimeWarning, match="max_iterations=2") as caught:
        assert halve(2) == 2
    assert caught[0].filename == __file__


def test_forms_nest():
    def collatz(n, x):
        return tg.cond(
            n % 2 == 0,
            lambda: (n // 2, tg.repeat(x, torch.sin, iterations=2)),
            lambda: (3 * n + 1, x * 1.5),
        )

    expected = x = randn(3)
    _, actual = tg.while_loop((torch.tensor(7), x), lambda n, x: n != 1, collatz, max_iterations=50)
    for n in (7, 22, 11, 34, 17, 52, 26, 13, 40, 20, 10, 5, 16, 8, 4, 2):
        expected = expected * 1.5 if n % 2 else expected.sin().sin()
    assert_same_to_second_order(actual, expected, [x])


@once
@pytest.mark.parametrize("trains", [False, True])
def test_forces_by_autograd_in_a_body(trains):
    x, w = randn(4, 2), randn(5, 1, seed=1)

    def body(x, v, call=WEIGHTED):
        with torch.enable_grad():
            x = x if trains else x.detach().requires_grad_()
            energy = call(GRAPH, src={"x": x.sin()}, edge={"w": w}).square().sum()
            (gradient,) = torch.autograd.grad(energy, x, create_graph=trains)
        v = v - 0.01 * gradient
        return x + 0.1 * v, v

    with torch.set_grad_enabled(trains):
        state = x, torch.zeros_like(x)
        actual = tg.repeat(state, body, iterations=18)
        for _ in range(18):
            state = body(*state, WEIGHTED.reference)
    assert_close(actual, state)
    if trains:
        assert_close(*[torch.autograd.grad(y[0].sum(), [x, w]) for y in (actual, state)])
    with pytest.raises(tg.UnsupportedError, match="from outside the body"):
        tg.repeat(x, lambda y: y * torch.autograd.grad((y * w[0]).sum(), w)[0].sum(), iterations=1)


@once
def test_a_long_loop_keeps_checkpoints():
    x, alive, peak = randn(50, 3), weakref.WeakSet(), [0]

    class Saved:
        def __init__(self, tensor):
            self.tensor = tensor.detach()
            alive.add(self)
            peak[0] = max(peak[0], sum(x.tensor.numel() > 1 for x in alive))

    with torch.autograd.graph.saved_tensors_hooks(Saved, lambda saved: saved.tensor):
        (actual,) = torch.autograd.grad(tg.repeat(x, torch.sin, iterations=400).sum(), x)
    y, expected = x.detach(), 1
    for _ in range(400):
        y, expected = y.sin(), expected * y.cos()
    assert_close(actual, expected)
    assert peak == [40]


@once
def test_each_iteration_draws_anew_and_the_gradient_sees_the_same():
    x, found = randn(4, 2), []

    def body(x):
        return x + 0.1 * F.dropout(x.sin(), 0.5)

    def unrolled(x, body, iterations):
        for _ in range(iterations):
            x = body(x)
        return x

    for loop in (tg.repeat, unrolled):
        torch.manual_seed(0)
        y = loop(x, body, iterations=20)
        found.append([y, torch.autograd.grad(y.sum(), x), torch.rand(())])
    assert_close(*found)


@once
def test_a_body_writes_to_its_own_state_and_to_a_record():
    x, record = randn(2), torch.zeros(20, dtype=torch.float64)
    before = x.detach().clone()

    def body(x, i):
        record.index_add_(0, i, x.detach()[:1])
        return x.add_(1), i + 1

    y, _ = tg.repeat((x, torch.tensor([0])), body, iterations=20)
    y.sum().backward()
    assert_close([x, y, record], [before, before + 20, before[0] + torch.arange(20)])


def nested(depth):
    return tg.cond(True, lambda: nested(depth + 1), lambda: torch.ones(()))


X = torch.ones(3, 2)
LINE = r"test_control_flow.py:\d+"


@once
@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: tg.cond(True, lambda: X, lambda: X[0]), ValueError, rf"{LINE}.*\[3, 2\].*\[2\]"),
        (lambda: tg.cond(True, lambda: (X, X), lambda: X), ValueError, "make their shapes"),
        (lambda: tg.cond(True, lambda: X, X.double), ValueError, "float32.*float64"),
        (lambda: tg.cond(X > 0, X.sin, X.cos), ValueError, rf"{LINE} has shape \(3, 2\).*any"),
        (lambda: tg.cond(True, lambda: 1.0, lambda: 2.0), TypeError, "if_true.*holds 1.0"),
        (lambda: tg.cond(True, X, X), TypeError, "if_true is a Tensor; pass a function"),
        (lambda: tg.repeat(X, lambda x: x[1:], iterations=0), ValueError, rf"{LINE}.*\[2, 2\]"),
        (lambda: tg.repeat((X, X), lambda x, y: x, iterations=1), ValueError, "the same shapes"),
        (lambda: tg.repeat((X, 0), lambda x, i: (x, i), iterations=1), TypeError, "torch.tensor"),
        (lambda: tg.repeat(X, torch.sin, iterations=-1), ValueError, "iterations is -1"),
        (lambda: tg.repeat(X, torch.sin, iterations=2.0), TypeError, "pass an integer"),
        (lambda: tg.repeat(X, lambda x: x if x.any() else -x, iterations=1), TypeError, "tg.cond"),
        (lambda: tg.repeat(X, lambda x: x[x > 0], iterations=1), tg.UnsupportedError, "the data"),
        (lambda: tg.while_loop(X, lambda x: x > 0, torch.sin, max_iterations=1), ValueError, "all"),
        (lambda: nested(0), ValueError, "nested 32 deep"),
    ],
)
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


@once
def test_a_value_cannot_leave_its_body_by_a_side_door():
    kept = []

    @tg.jit
    def function(x):
        return tg.repeat(x, lambda x: kept.append(x + 1) or x, iterations=2) + kept[0]

    with pytest.raises(ValueError, match=rf"made at .*{LINE} is used at .*{LINE}"):
        function(X)


@pytest.mark.once
def test_a_counter_indexes_as_a_number_does():
    x, forcing = randn(3), randn(3, 4, seed=1)

    def rollout(repeat):
        history = x.new_zeros(4, 3)

        def step(y, i):
            y = y.sin() + forcing[:, i]
            history[i] = y
            history[i].add_(1)
            return y, i + 1

        repeat((x, torch.tensor(0)), step, iterations=4)
        return history

    def unrolled(state, step, iterations):
        for _ in range(iterations):
            state = step(*state)

    assert_same_to_second_order(rollout(tg.repeat), rollout(unrolled), [x, forcing])


@pytest.mark.once
def test_a_body_cannot_keep_a_number_that_it_changes():
    time = torch.zeros(())

    def step(x):
        x = x + time.item()
        time.add_(1)
        return x

    with pytest.raises(tg.UnsupportedError, match=r"item at .*test_control_flow.py.*the state"):
        tg.repeat(torch.ones(2), step, iterations=3)
    assert tg.cond(True, step, torch.sin, torch.ones(1)).item() == 1


@once
@alone_and_captured
@pytest.mark.parametrize("count", [2, 17])
def test_only_the_state_that_a_gradient_reaches_requires_one(wrap, count):
    def body(x, time, last, before):
        return x * time, time + 0.125, x + last, last

    def run(x, zero):
        state = tg.repeat((x, zero + 0.5, zero, zero), body, iterations=count)
        return [part * part + part for part in state]

    x, zero = randn(3), torch.zeros(3, dtype=torch.float64)
    state = x, zero + 0.5, zero, zero
    for _ in range(count):
        state = body(*state)
    actual, expected = wrap(run)(x, zero), [part * part + part for part in state]
    assert [part.requires_grad for part in actual] == [True, False, True, True]
    assert_close(*(torch.autograd.grad(sum(parts).sum(), x) for parts in (actual, expected)))
