"""How an index lines up with the tensor that it describes."""

from tiga.scatter._checks import broadcast

__all__ = ["broadcast"]
