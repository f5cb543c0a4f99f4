"""PyTorch's recorders and compilers around a kernel: the right answer, or a clear refusal."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import tiga as tg
from kernels import DST, GRAPH, SRC, assert_same_to_second_order, kernel_of, randn, summed


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.kernel = kernel_of(lambda src, dst, edge: src.x * dst.x)

    def forward(self, x):
        return self.kernel(graph=GRAPH, ndata={"x": x.sin()}).cos()


def expected(x):
    return summed(x.sin()[SRC] * x.sin()[DST]).cos()


def on_fake_tensors(model, x):
    with FakeTensorMode(allow_non_fake_inputs=True):
        model.kernel(graph=GRAPH, ndata={"x": x})


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(
    "record", [torch.jit._trace.trace, lambda model, x: make_fx(model)(x), on_fake_tensors]
)
@pytest.mark.cpu_only("the recorder would see the tests carry the call to the GPU")
def test_a_recorder_that_would_miss_the_kernel_is_refused(record, warm):
    model, x = Model(), randn(4, 3).detach()
    for _ in range(3 * warm):
        model(x)
    with pytest.raises(tg.UnsupportedError, match="cannot record compiled code"):
        record(model, x)


def test_a_mode_that_only_watches_is_allowed():
    x = randn(4, 3)
    with FlopCounterMode(display=False):
        actual = Model()(x)
    torch.testing.assert_close(actual, expected(x))


@pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor that is not a leaf")
def test_torch_compile_leaves_the_kernel_between_its_graphs():
    model = torch.compile(Model(), backend="eager")
    for seed in range(3):
        x = randn(4, 3, seed=seed)
        assert_same_to_second_order(model(x), expected(x), [x])


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T])
@pytest.mark.cpu_only("torch would crash as the tests carry it to the GPU")
def test_a_field_whose_storage_was_freed_is_an_error(view):
    x = view(torch.ones(4, 4))
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="has had its storage freed"):
        Model().kernel(graph=GRAPH, ndata={"x": x})
