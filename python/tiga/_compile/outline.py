"""What Dynamo traces in the place of a kernel call: each of the user's methods, between marks."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor
from torch._dynamo.comptime import comptime
from torch._higher_order_ops.wrap import dynamo_bypassing_wrapper
from torch.compiler import is_dynamo_compiling
from torch.utils import _pytree as pytree

from tiga._compile import marks
from tiga._compile.replay import replayed
from tiga._graphs.graph import Graph
from tiga._kernel.arguments import Fields, route, with_offset
from tiga._kernel.geometry_fields import as_given
from tiga._reducers.base import BuiltinReducer
from tiga._reducers.custom import Reducer
from tiga._reducers.members import Members
from tiga._reducers.state import Form, Part, State

if TYPE_CHECKING:
    from tiga._kernel.message_passing import MessagePassing

_KEYWORDS = ("src", "dst", "edge", "ndata")


def call(
    kernel: "MessagePassing",
    graph: Graph,
    roles: tuple[Any, ...],
    params: dict[str, Any],
    plainly: Callable[..., Any],
) -> Any:
    """`plainly` takes the other arguments, and makes the call where Dynamo has given up on it."""

    def body() -> Any:
        if not is_dynamo_compiling():
            return plainly(kernel, graph, roles, params)
        comptime(_keep_floats_outside)
        return _outline(kernel, graph, roles, params)

    return dynamo_bypassing_wrapper(replayed, body)


def _keep_floats_outside(context: Any) -> None:
    """Works round a fault of Dynamo's, for the one subgraph that it is tracing.

    A float that changes becomes `.item()` of an input where it is first read. If that is inside a
    subgraph, Dynamo fails at the next use elsewhere, such as a second call of the kernel.
    """
    output = context._i_will_not_complain_if_bc_breaks_InstructionTranslator().output
    inside = output.current_tracer.create_proxy

    def create_proxy(kind: str, target: Any, args: Any, *rest: Any, **options: Any) -> Any:
        is_item = kind == "call_method" and target == "item"
        source = args[0].node.meta.get("grapharg") if is_item else None
        create = output.root_tracer.create_proxy if source and source.pass_arg_as_tensor else inside
        return create(kind, target, args, *rest, **options)

    output.current_tracer.create_proxy = create_proxy


def _outline(
    kernel: "MessagePassing", graph: Graph, roles: tuple[Any, ...], params: dict[str, Any]
) -> Any:
    given = {
        keyword: dict(fields.items())
        for keyword, fields in zip(_KEYWORDS, roles, strict=True)
        if fields is not None
    }
    name, node = type(kernel).__name__, kernel.node
    reducers = Members(name, kernel.reducer, has_node=node is not None)
    for_edge, for_node = route(params, kernel.edge, node)

    def fields(role: str, rows: int) -> Fields:
        label = "ndata" if role != "edge" and "ndata" in given else role
        bound = with_offset(graph, role, given.get(label, {}))
        return Fields(role, label, bound, lambda name, x: marks.field(role, name, rows, x))

    bound = [fields(role, graph.num_edges) for role in ("src", "dst", "edge")]
    ends = as_given(bound)
    returned = _marked("edge", lambda: kernel.edge(*ends, **for_edge))
    results = []
    pairs = zip(reducers._members, reducers.deal(returned), strict=True)
    for position, (member, messages) in enumerate(pairs):
        if isinstance(member, BuiltinReducer):
            rows = graph.num_dst if member._reduces else graph.num_edges
            results.append(marks.reduced(_described(member), rows, list(messages)))
        else:
            results.append(_fold(_MarkedReducer(member, position), messages, graph))
    if node is None:
        result = reducers.without_node(results)
    else:
        own = fields("dst", graph.num_dst)
        of_node = _marked("node", lambda x: node(own, x, **for_node), reducers.aggregate(results))
        result = reducers.with_node(results, of_node)

    leaves, structure = pytree.tree_flatten(result)
    found = iter(
        marks.results(
            [x for x in leaves if isinstance(x, Tensor)],
            name=name,
            token=graph._token,
            sizes=(graph.num_src, graph.num_dst, graph.num_edges),
            wide=graph._has_wide_ids,
            axes=graph._axes,
            device=graph.device,
            given=given,
            members=[_described(member) for member in reducers._members],
            is_tuple=reducers._is_tuple,
        )
    )
    leaves = [next(found) if isinstance(x, Tensor) else x for x in leaves]
    return pytree.tree_unflatten(leaves, structure)


def _described(member: BuiltinReducer | Reducer) -> marks.Described:
    if isinstance(member, Reducer):
        return type(member).__name__, None
    names = member.__match_args__  # type: ignore[attr-defined]
    return type(member).__name__, tuple([getattr(member, name) for name in names])


def _marked(method: str, function: Callable[..., Any], *arguments: Any) -> Any:
    leaves, structure = pytree.tree_flatten(arguments)
    returned = function(*pytree.tree_unflatten(marks.enter(method, leaves), structure))
    marks.leave(returned)
    return returned


class _MarkedReducer:
    def __init__(self, reducer: Reducer, position: int) -> None:
        self.identity = functools.partial(_marked, f"identity {position}", reducer.identity)
        self.lift = functools.partial(_marked, f"lift {position}", reducer.lift)
        self.combine = functools.partial(_marked, f"combine {position}", reducer.combine)
        self.finalize = functools.partial(_marked, f"finalize {position}", reducer.finalize)


def _fold(reducer: Any, messages: Sequence[Tensor], graph: Graph) -> Any:
    """Calls the methods as `fold.trace` will."""
    state, edges = State(reducer), graph.num_edges

    def repeat(part: Part, form: Form) -> Tensor:
        source = part.to(graph.device) if isinstance(part, Tensor) else messages[0].detach()
        return marks.example((edges, *form.shape), form.dtype, [source])

    lifted, guessed = state.lift(messages, edges, repeat)
    after = state.combine(state.first(guessed, repeat), lifted, edges, repeat)
    if (forms := state.widened(guessed, after)) != guessed:
        after = state.combine(state.first(forms, repeat), lifted, edges, repeat)
    last = [marks.example((graph.num_dst, *x.shape[1:]), x.dtype, after) for x in after]
    return state.finalize(last, graph.num_dst, lambda x: x)
