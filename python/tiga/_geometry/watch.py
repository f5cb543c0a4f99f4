"""Noticing that torch has written to a tensor of which a graph keeps a copy."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from tiga._host.capturing import capturing, directly
from tiga._host.untransformed import under_torch_func


class Watch(NamedTuple):
    name: str
    """Of the argument."""
    tensor: Tensor
    version: int | None
    """Its count of writes, or None where that is not known."""
    values: Tensor | None = None
    """Of a tensor that an optimiser can take, since a fused one leaves the count as it is."""

    @staticmethod
    def on(name: str, tensor: Tensor) -> "Watch":
        capture = capturing()
        # Inference tensors do not count their writes, and under tg.jit the count lags.
        if tensor.is_inference() or (capture is not None and capture.recorder.is_pending(tensor)):
            return Watch(name, tensor, None)
        with directly():
            is_trained = tensor.requires_grad and tensor.is_leaf and has_values(tensor)
            values = tensor.detach().clone() if is_trained else None
        return Watch(name, tensor, tensor._version, values)


def first_changed(watches: Iterable[Watch]) -> str:
    """The name of a tensor that has been written to, or "" if there is none."""
    capture = capturing()
    for name, tensor, version, values in watches:
        if version is None:
            continue
        is_pending = capture is not None and capture.recorder.is_pending(tensor)
        if is_pending or tensor._version != version:
            return name
        if values is not None and has_values(values) and _differs(tensor, values):
            return name
    return ""


def has_values(tensor: Tensor) -> bool:
    """Under `vmap`, or while a CUDA graph captures, no one value is there to read."""
    return not (under_torch_func() or (tensor.is_cuda and torch.cuda.is_current_stream_capturing()))


def _differs(tensor: Tensor, values: Tensor) -> bool:
    with directly():
        # Module.to moves a parameter in place. NaN, which a capture lets in, equals nothing.
        return not (torch.equal(tensor.detach().to(values), values) or values.isnan().any())
