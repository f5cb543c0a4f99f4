"""Random programs agree across the interpreter, the kernels and torch, to second order.

TIGA_TEST_THOROUGH=1 also turns the rewrites off one by one, and takes every run to second order.
"""

import os

import pytest
import torch

from random_programs import RandomProgram
from random_reducers import REDUCERS
from seed_range import seeds
from tiga import _core
from tiga._host import devices
from tiga._kernel.variants import Variants

SEEDS = seeds(len(REDUCERS))
THOROUGH = os.environ.get("TIGA_TEST_THOROUGH") == "1"
REWRITES = tuple(name for name in vars(_core.Rewrites) if not name.startswith("_"))
# Of the largest magnitude among the results of one order.
TOLERANCES = {torch.float64: 1e-9, torch.float32: 5e-4}


def settings(seed):
    """For each run: the dtype, the bytes in a vector, the rewrites that are off, and the order.

    Each program meets vectors of 4, 8 and 16 floats; which goes with what turns with the seed.
    """
    first, second, third = (16 << (seed + turn) % 3 for turn in range(3))
    yield torch.float64, first, (), 2
    if THOROUGH:
        yield torch.float32, third, REWRITES, 2
        for without in [(), *zip(REWRITES)]:
            yield torch.float32, second, without, 2
    else:  # Each order takes longer to compile than all those below it.
        yield torch.float32, second, (), seed % 2
        yield torch.float32, third, REWRITES, 1 - seed % 2


def derivatives(run, program, dtype, highest):
    """The results, the gradients of a function of them, and the gradients of one of those."""
    tensors = {
        key: tensor.to(dtype, copy=True).requires_grad_() if tensor.is_floating_point() else tensor
        for key, tensor in program.tensors.items()
    }
    leaves = {".".join(key): tensor for key, tensor in tensors.items() if tensor.requires_grad}
    generator = torch.Generator().manual_seed(0)
    orders = [dict(enumerate(run(tensors)))]
    for order in range(1, highest + 1):
        loss = torch.zeros((), dtype=dtype, requires_grad=True)
        for value in orders[-1].values():
            weights = torch.randn(value.shape, generator=generator)
            # Not linear in the results, so that their cotangents have derivatives too.
            loss = loss + (weights * (value.clamp(min=-1e6).asinh() if order == 1 else value)).sum()
        gradients = torch.autograd.grad(
            loss, list(leaves.values()), create_graph=order < highest, materialize_grads=True
        )
        orders.append(dict(zip(leaves, gradients, strict=True)))
    return orders


def assert_agree(actual, expected, tolerance, label):
    finite = [x.detach().nan_to_num(neginf=0) for x in expected.values() if x.is_floating_point()]
    scale = max([1.0, *[float(x.abs().max()) for x in finite if x.numel()]])
    assert actual.keys() == expected.keys()
    for name, want in expected.items():
        torch.testing.assert_close(
            actual[name].to(want.dtype),
            want,
            rtol=0,
            atol=tolerance * scale if want.is_floating_point() else 0,
            msg=lambda text, name=name: f"{label}, {name}: {text}",
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_kernels_agree_with_torch(seed, monkeypatch):
    program = RandomProgram(seed)
    print(program)
    expected = derivatives(program.oracle, program, torch.float64, 2)
    for dtype, vector_bytes, without, highest in settings(seed):
        monkeypatch.setattr(devices, "overrides", devices.Overrides(vector_bytes, without))
        actual = derivatives(program.compiled, program, dtype, highest)
        for order, pair in enumerate(zip(actual, expected, strict=False)):
            label = f"{dtype}, vectors of {vector_bytes} bytes, without {without}, order {order}"
            assert_agree(*pair, TOLERANCES[dtype], label)


@pytest.mark.once
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", SEEDS[:: 1 if THOROUGH else 8])
def test_tangents_agree_with_torch(seed):
    program = RandomProgram(seed)
    print(program)
    moving = {key: x for key, x in program.tensors.items() if x.is_floating_point()}
    tangents = {key: program.randn(*x.shape) for key, x in moving.items()}

    def pushed(run):
        def floats(moving):
            return [y for y in run(program.tensors | moving) if y.is_floating_point()] or [
                torch.ones(1)
            ]

        return dict(enumerate(torch.func.jvp(floats, (moving,), (tangents,))[1]))

    assert_agree(pushed(program.compiled), pushed(program.oracle), 1e-9, "tangent")


class Recorded(Exception):
    pass


def stop_before_compiling(variants, recording):
    raise Recorded(recording)


def flat_list(argument):
    if not isinstance(argument, torch.Tensor):
        return [argument]
    return argument.flatten().tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_interpreter_agrees_with_torch(seed, monkeypatch):
    program = RandomProgram(seed)
    print(program)
    monkeypatch.setattr(Variants, "find", stop_before_compiling)
    with pytest.raises(Recorded) as caught:
        program.compiled(program.tensors)
    topology, (recording,) = program.topology, caught.value.args
    assert recording.eager_node is None

    nodes = [topology.num_dst] if program.shared else [topology.num_src, topology.num_dst]
    results = recording.program.interpret(
        [1, *nodes, len(topology.src)],
        [(topology.src.tolist(), topology.dst.tolist())],
        [flat_list(argument) for argument in recording.arguments],
    )
    expected = dict(enumerate(result.flatten() for result in program.oracle(program.tensors)))
    actual = dict(enumerate(torch.tensor(result, dtype=torch.float64) for result in results))
    assert_agree(actual, expected, TOLERANCES[torch.float64], "interpreter")
