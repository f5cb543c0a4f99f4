"""Under CUDA's autocast, traced operations have the dtypes that fake CUDA tensors get."""

import pytest
import torch
from torch._subclasses import FakeTensorMode

import test_operations
from kernels import kernel_of
from test_half_floats import UNDER_AUTOCAST, narrowed_fields
from tiga._trace import autocast, scope

pytestmark = pytest.mark.once

GROUPS = {**test_operations.SMOOTH, "products": UNDER_AUTOCAST}


class Traced(Exception):
    pass


@pytest.fixture
def cuda_autocast(monkeypatch):
    """Turns it on, which `torch.autocast` will not without a GPU, and applies it to CPU fields."""
    construct, lowered = scope.Trace.__init__, autocast.lowered

    def on_cuda(self, *arguments, **options):
        construct(self, *arguments, **options)
        self.has_cuda_autocast = True

    monkeypatch.setattr(scope.Trace, "__init__", on_cuda)
    monkeypatch.setattr(autocast, "lowered", lambda kind: lowered("cuda"))
    torch.set_autocast_enabled("cuda", True)
    yield
    torch.set_autocast_enabled("cuda", False)


def torchs_dtypes(texts, values):
    """For each expression that torch can run here: some need a real GPU, or values."""
    dtypes = {}
    with FakeTensorMode():
        fakes = {
            name: torch.empty(x.shape, dtype=x.dtype, device="cuda") for name, x in values.items()
        }
        for text in texts:
            try:
                dtypes[text] = test_operations.evaluate([text], fakes)[0].dtype
            except (RuntimeError, NameError):
                continue
    return dtypes


def traced_dtypes(texts, values):
    bound = {name: x for name, x in values.items() if name not in ("w", "rows")}

    def node(dst, total):
        results = test_operations.evaluate(texts, values | {name: dst[name] for name in bound})
        raise Traced({text: result.dtype for text, result in zip(texts, results, strict=True)})

    with pytest.raises(Traced) as caught:
        kernel_of(lambda src, dst, edge: src.s, node)(test_operations.NO_EDGES, ndata=bound)
    return caught.value.args[0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("group", GROUPS)
def test_dtypes(group, dtype, cuda_autocast):
    texts, values = test_operations.expressions(GROUPS[group]), narrowed_fields(dtype)
    values["h"] = values["y"].half()
    expected = torchs_dtypes(texts, values)
    assert len(expected) > len(texts) / 4
    assert traced_dtypes(list(expected), values).items() - expected.items() == set()
