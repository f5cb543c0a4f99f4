"""The operators that stand for compiled code in a traced graph."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch
from torch import SymFloat, Tensor
from torch.autograd import forward_ad

from tiga import _core
from tiga._host.devices import device_for
from tiga._host.symbolic import SymbolicGraph, refuse_export, topology_of
from tiga._host.tensors import DTYPES

_Function = TypeVar("_Function", bound=Callable[..., Any])

_library: Any = torch.library.Library("tiga", "FRAGMENT")  # type: ignore[no-untyped-call]

# Never emptied, as nothing says when a traced graph is dropped. The keys are digests, since PyTorch
# caches graphs on disk.
_executables: dict[str, _core.Executable] = {}


def recorded(function: _Function) -> _Function:
    """Dynamo records a call of this without looking inside, and a back end then runs it."""
    return cast("_Function", torch.compiler.allow_in_graph(function))  # type: ignore[no-untyped-call]


def define(schema: str, real: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    """An operator with no derivative. A CUDA graph cannot replay it, as its token would be lost."""
    name = schema.partition("(")[0]
    _library.define(schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe))
    _library.impl(name, real, "CompositeExplicitAutograd")
    torch.library.register_fake(f"tiga::{name}", fake, lib=_library)
    return getattr(torch.ops.tiga, name).default


def record_run(
    graph: SymbolicGraph, executable: _core.Executable, inputs: Sequence[Any]
) -> Sequence[Tensor]:
    refuse_export()
    text = f"{graph.device}{executable.program()}{executable.source()}"
    program = hashlib.sha256(text.encode()).hexdigest()[:32]
    _executables.setdefault(program, executable)
    kinds, tensors, integers, floats = "", [], [], []
    for x in inputs:
        if isinstance(x, Tensor):
            kinds += "t"
            tensors.append(x)
        elif isinstance(x, SymFloat):  # Only as a tensor's factor does it stay an argument.
            kinds += "s"
            tensors.append(torch.ones((), dtype=torch.float64, device="cpu") * cast(float, x))
        elif isinstance(x, float):
            kinds += "f"
            floats.append(x)
        else:
            kinds += "i"
            integers.append(x)
    sizes = [graph.num_src, graph.num_dst, graph.num_edges]
    results: Sequence[Tensor] = _run(
        graph.token, program, sizes, graph.device, kinds, tensors, integers, floats
    )
    return results


def _run_real(
    token: Tensor, program: str, sizes: list[int], device: torch.device, kinds: str, *lists: Any
) -> list[Tensor]:
    if forward_ad._current_level >= 0:
        raise _core.UnsupportedError(
            "a function from torch.compile is called under forward-mode differentiation, and its "
            "kernel would drop the tangents; call torch.func.jvp inside the compiled function"
        )
    tensors, integers, floats = map(iter, lists)
    sources = {"t": tensors, "s": map(float, tensors), "i": integers, "f": floats}
    inputs = [next(sources[kind]) for kind in kinds]
    return _executables[program].run(topology_of(token), inputs, device_for(device).services)


def _run_fake(
    token: Tensor, program: str, sizes: list[int], device: torch.device, *inputs: Any
) -> list[Tensor]:
    rows = {"src": sizes[:1], "dst": sizes[1:2], "edge": sizes[2:], "": []}
    return [
        torch.empty([*rows[role], *shape], dtype=DTYPES[dtype], device=device)
        for role, dtype, shape in _executables[program].planned.output_types
    ]


_run = define(
    "run(Tensor token, str program, SymInt[] sizes, Device device, str kinds, Tensor[] tensors, "
    "SymInt[] integers, float[] floats) -> Tensor[]",
    _run_real,
    _run_fake,
)


def _listed_real(token: Tensor, method: str, *_: Any) -> list[Tensor]:
    ids = getattr(topology_of(token), method)()
    return [ids] if isinstance(ids, Tensor) else list(ids)


def _listed_fake(token: Tensor, method: str, sizes: list[int], where: torch.device) -> list[Tensor]:
    return [torch.empty(size, dtype=torch.int64, device=where) for size in sizes]


listed: Callable[[Tensor, str, Sequence[int], torch.device], list[Tensor]] = define(
    "listed(Tensor token, str method, SymInt[] sizes, Device device) -> Tensor[]",
    _listed_real,
    _listed_fake,
)
"""The vectors of ids that a method of a topology gives."""
