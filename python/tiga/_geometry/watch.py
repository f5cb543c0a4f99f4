"""Noticing that torch has written to a tensor of which a graph keeps a copy."""

from typing import NamedTuple

from torch import Tensor

from tiga._capturing import capturing


class Watch(NamedTuple):
    name: str
    """Of the argument."""
    tensor: Tensor
    version: int | None
    """Its count of writes, or None where that is not known."""

    @staticmethod
    def on(name: str, tensor: Tensor) -> "Watch":
        # Inference tensors do not count their writes.
        is_unknown = tensor.is_inference() or _is_pending(tensor)
        return Watch(name, tensor, None if is_unknown else tensor._version)

    def is_changed(self) -> bool:
        if self.version is None:
            return False
        return self.tensor._version != self.version or _is_pending(self.tensor)


def _is_pending(tensor: Tensor) -> bool:
    """Under `tg.jit` the count lags, since a write is only recorded."""
    capture = capturing()
    return capture is not None and capture.recorder.is_pending(tensor)
