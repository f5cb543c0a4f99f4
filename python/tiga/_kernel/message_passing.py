"""`MessagePassing`: the module that users subclass, and the path of one call."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch._compile import _disable_dynamo
from torch.compiler import is_dynamo_compiling
from torch.nn.modules import module as torch_module
from torch.utils._pytree import TreeSpec

from tiga._core import UnsupportedError
from tiga._graphs.graph import Graph
from tiga._graphs.structure import paging
from tiga._host.symbolic import refuse_export
from tiga._host.untransformed import graph_break
from tiga._kernel import geometry_fields, reference
from tiga._kernel.arguments import GEOMETRIC_FIELDS, Call, FieldDict, bind, route
from tiga._kernel.purity import Guards, prove
from tiga._kernel.record import Recording, record
from tiga._kernel.variants import Repeat, Shortcut, Variants, remember
from tiga._reducers import plain
from tiga._reducers.custom import refuse_hidden
from tiga._reducers.members import Members, as_module
from tiga._running.compiled import Compiled, DataflowNode
from tiga._running.paging import as_called
from tiga._trace.scope import Refusal, draw_seeds


class FallbackWarning(UserWarning):
    """An `edge()` or its reducer cannot be compiled, and both run eagerly, on every edge's row."""

    __module__ = "tiga"


class MessagePassing(nn.Module):
    """Sends a message along every edge of a graph, and reduces those into each destination.

    A subclass defines `edge(self, src, dst, edge, **params)`: vectorised torch code in which
    `src.x` is `x[src_ids]`, and which returns a message for each edge. `reducer` says what becomes
    of them; a tuple of reducers takes a tuple of messages. If there is a `node(self, dst,
    aggregate, **params)`, it turns their aggregate into the result. Each method gets the extra
    keywords of the call that its signature names.

    All three are compiled together, and so are their gradients. The methods run on stand-ins for
    tensors, any number of times, so they should have no side effects.
    """

    reducer: Any = plain.sum()

    if TYPE_CHECKING:  # Subclasses choose their own keywords.
        edge: Callable[..., Any]
        node: Callable[..., Any]
    else:
        edge = node = None

    def __init__(self) -> None:
        super().__init__()
        self._tiga_variants = Variants()
        # Instances share the class's reducer, but an optimiser must still find its weights.
        shared = as_module(getattr(type(self), "reducer", None))
        if shared is not None and "_modules" in vars(shared) and shared.state_dict():
            self.reducer = shared

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Module's own two frames would be an eighth of a call on a small graph.
        state = self.__dict__
        if "_tiga_variants" not in state:
            raise TypeError(f"{type(self).__name__}.__init__ must call super().__init__() first")
        if (
            state["_forward_hooks"]
            or state["_forward_pre_hooks"]
            or state["_backward_hooks"]
            or state["_backward_pre_hooks"]
            or torch_module._global_forward_hooks
            or torch_module._global_forward_pre_hooks
            or torch_module._global_backward_hooks
            or torch_module._global_backward_pre_hooks
            or "_compiled_call_impl" in state
        ):
            return super().__call__(*args, **kwargs)
        return self.forward(*args, **kwargs)

    def forward(
        self,
        /,
        graph: Graph,
        *,
        src: FieldDict | None = None,
        dst: FieldDict | None = None,
        edge: FieldDict | None = None,
        ndata: FieldDict | None = None,
        **params: Any,
    ) -> Any:
        """Runs on `graph`, with a dict of fields for each role that the methods read.

        `ndata` binds both ends of a square graph, in the place of `src` and `dst`.
        """
        if (geometry := getattr(graph, "_geometry", None)) is not None:
            src, dst, edge, ndata = geometry_fields.bound(geometry, src, dst, edge, ndata)
        if is_dynamo_compiling():
            return _under_dynamo(self, graph, (src, dst, edge, ndata), params)
        variants = self._tiga_variants
        repeat = variants.repeat
        if (
            repeat is not None
            and getattr(graph, "_topology", None) is repeat.topology
            and not paging.get()
        ):
            inputs, shortcut = repeat.inputs(src, dst, edge, ndata), repeat.shortcut
            if inputs is not None and shortcut.guards.hold(self, params):
                variants.hits += 1
                variants.last = repeat.last
                return _nested(shortcut.compiled(repeat.topology, inputs), shortcut.structure)
        return _bind_and_run(self, graph, (src, dst, edge, ndata), params)

    @graph_break("reference() runs eagerly; call the kernel itself, or allow the break")
    def reference(
        self,
        /,
        graph: Graph,
        *,
        src: FieldDict | None = None,
        dst: FieldDict | None = None,
        edge: FieldDict | None = None,
        ndata: FieldDict | None = None,
        **params: Any,
    ) -> Any:
        """What a call means: the same methods, run eagerly on fields gathered for every edge."""
        if (geometry := getattr(graph, "_geometry", None)) is not None:
            src, dst, edge, ndata = geometry_fields.bound(geometry, src, dst, edge, ndata)
        call = _call_of(self, graph, bind(graph, src, dst, edge, ndata)[0], params)
        traced = record(call)  # for its errors, which are those of a compiled call
        if isinstance(traced, Refusal):
            return reference.run(call, edge_traced=False, node_traced=False)
        return reference.run(call, edge_traced=True, node_traced=traced.eager_node is None)

    def explain(self) -> str:
        """How the last call ran: its steps, what was fused, kept and recomputed, or why not."""
        compiled, topology, refusal = _last_call(self)
        if compiled is None:
            return f"Fallback: edge() ran eagerly, through reference(), because of {refusal}"
        text = compiled.explain(topology)
        if refusal is None:
            return text
        return f"{text.rstrip()}\nnode() ran eagerly after the traversal, because of {refusal}"

    def ir(self, stage: str = "program") -> str:
        """The last call at one stage of the compiler: "program", "plan" or "kernel"."""
        return _last_compiled(self).ir(stage)

    def code(self, kind: str | None = None) -> str:
        """The last call's generated code, as "llvm" or "asm", or on a GPU as "cuda" or "ptx"."""
        return _last_compiled(self).code(kind)

    def dot(self) -> str:
        """The last call's dataflow graph as Graphviz text, with a cluster for each fused step."""
        return _last_compiled(self).dot()

    def dataflow(self) -> tuple[DataflowNode, ...]:
        """The nodes of the last call's dataflow graph, read-only and in topological order."""
        return _last_compiled(self).dataflow(_last_call(self)[1])

    @property
    def cache_info(self) -> dict[str, int]:
        """`misses` counts the calls that needed a new variant, and `hits` other compiled calls."""
        variants = self._tiga_variants
        return {
            "hits": variants.hits,
            "misses": variants.misses,
            "variants": len(variants.compiled),
        }

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "reducer":
            refuse_hidden(self, name, value)
            super().__setattr__(name, value)
            return
        # Only the instance's own dict takes precedence over the class's attribute.
        module = as_module(value)
        if module is None:
            vars(self).get("_modules", {}).pop(name, None)
        else:
            super().__setattr__(name, module)
        object.__setattr__(self, name, value if module is None else module)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        if name == "reducer":
            vars(self).pop(name, None)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        del state["_tiga_variants"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._tiga_variants = Variants()


def _call_of(
    kernel: MessagePassing, graph: Graph, bound: dict[str, FieldDict], params: dict[str, Any]
) -> Call:
    name, edge, node = type(kernel).__name__, kernel.edge, kernel.node
    if not callable(edge):
        raise TypeError(f"{name}.edge is {edge!r}; define the method edge(self, src, dst, edge)")
    if node is not None and not callable(node):
        raise TypeError(f"{name}.node is {node!r}; define the method node(self, dst, aggregate)")
    reducers = Members(name, kernel.reducer, has_node=node is not None)
    return Call(graph, bound, reducers, edge, node, *route(params, edge, node))


def _bind_and_run(
    kernel: MessagePassing, graph: Graph, roles: tuple[Any, ...], params: dict[str, Any]
) -> Any:
    if is_dynamo_compiling():  # Having given up on a call, it tries the functions inside.
        return _outside_dynamo(kernel, graph, roles, params)
    graph = as_called(graph)
    bound, key = bind(graph, *roles)
    variants, topology = kernel._tiga_variants, graph._topology
    variants.repeat = None
    shortcut = variants.shortcuts.get(key)
    if shortcut is None or not shortcut.guards.hold(kernel, params):
        return _trace_and_run(kernel, _call_of(kernel, graph, bound, params), key, params)

    this = (shortcut.compiled, topology, None)
    if variants.last == this:
        variants.repeat = Repeat(shortcut, topology, roles)
    variants.hits += 1
    variants.last = this
    inputs = [
        bound[item[0]][item[1]] if item[0] is not None else item[1] for item in shortcut.inputs
    ]
    return _nested(shortcut.compiled(topology, inputs), shortcut.structure)


# A graph break. `torch.compiler.disable` would import Dynamo, which takes a second.
_outside_dynamo = _disable_dynamo(_bind_and_run)


def _under_dynamo(
    kernel: MessagePassing, graph: Graph, roles: tuple[Any, ...], params: dict[str, Any]
) -> Any:
    refuse_export()
    if not isinstance(graph, Graph) or graph._is_paged or graph._ids is not None:
        torch._dynamo.graph_break("only a call on a tg.Graph that is whole and in memory is traced")
        return _outside_dynamo(kernel, graph, roles, params)
    from tiga._compile import outline

    return outline.call(kernel, graph, roles, params, _outside_dynamo)


def _trace_and_run(
    kernel: MessagePassing, call: Call, key: tuple[object, ...], params: dict[str, Any]
) -> Any:
    variants, topology = kernel._tiga_variants, call.graph._topology
    # Guards are taken before the trace and checked after it, since another thread may step in.
    guards = None
    if variants.shortcuts.get(key, True) is not None:
        names = {name for fields in call.bound.values() for name in fields}
        guards = prove(kernel, params, names.union(GEOMETRIC_FIELDS, ["offset"]))
    traced = record(call)
    if guards is None or isinstance(traced, Refusal) or not traced.reusable:
        guards = None
        remember(variants.shortcuts, key, None)

    if isinstance(traced, Refusal):
        variants.last = (None, topology, traced)
        announce_fallback(type(kernel).__name__, variants, traced, call.graph)
        return reference.run(call, edge_traced=False, node_traced=False)

    compiled = variants.find(traced)
    compiled.title = type(kernel).__name__
    if guards is not None and guards.hold(kernel, params):
        remember(variants.shortcuts, key, _shortcut(guards, compiled, traced))
    variants.last = (compiled, topology, traced.eager_node)
    draw_seeds(traced.names, traced.arguments, traced.device.where)
    result = _nested(compiled(topology, traced.arguments), traced.structure)
    return result if traced.eager_node is None else reference.run_node(call, result, traced=False)


def _shortcut(guards: Guards, compiled: Compiled, traced: Recording) -> Shortcut:
    pairs = zip(traced.sources, traced.arguments, strict=True)
    inputs: list[Any] = [source or (None, argument) for source, argument in pairs]
    return Shortcut(guards, compiled, inputs, traced.structure)


def _nested(outputs: Sequence[Tensor], structure: TreeSpec | None) -> Any:
    return outputs[0] if structure is None else structure.unflatten(outputs)


def announce_fallback(name: str, variants: Variants, refusal: Refusal, graph: Graph) -> None:
    subject = f"The reducer of {name}" if refusal.in_reducer else f"{name}.edge()"
    problem = f"{subject} cannot be compiled, because of {refusal}"
    if graph._device.no_fallback is not None:
        raise UnsupportedError(f"{problem}. {graph._device.no_fallback}")
    if os.environ.get("TIGA_STRICT", "") not in ("", "0"):
        raise UnsupportedError(
            f"{problem}. Compute that outside the kernel, or unset TIGA_STRICT to run eagerly"
        )
    warned = variants.warned
    if refusal not in warned:
        message = f"{problem}. It runs eagerly, which is slower and stores every message"
        warnings.warn_explicit(message, FallbackWarning, refusal.filename, refusal.line)
        remember(warned, refusal, None)


def _last_call(kernel: MessagePassing) -> tuple[Compiled | None, Any, Refusal | None]:
    last = kernel._tiga_variants.last
    if last is None:
        raise ValueError(f"{type(kernel).__name__} has not run yet; call it, then inspect it")
    return last


def _last_compiled(kernel: MessagePassing) -> Compiled:
    compiled, _, refusal = _last_call(kernel)
    if compiled is None:
        raise ValueError(f"the last call compiled nothing: it ran eagerly, because of {refusal}")
    return compiled
