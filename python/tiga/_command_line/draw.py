"""`tiga draw`: NetworkX lays a small graph out, and Matplotlib draws it."""

from pathlib import Path

from tiga._command_line.info import sizes
from tiga._graphs.graph import Graph
from tiga._host import extras

MAX_NODES = 1000
MAX_EDGES = 10_000
# Beyond these, labels and arrowheads hide more than they show.
_MOST_LABELS = 100
_MOST_ARROWS = 500
_SOURCE, _DESTINATION = "#f2c078", "#9ecae9"


def draw(graph: Graph, output: Path) -> None:
    """Writes a picture in the format that the path's suffix names.

    Repeated edges are drawn once, and a graph whose every edge has its reverse without arrows.
    """
    if max(graph.num_src, graph.num_dst) > MAX_NODES or graph.num_edges > MAX_EDGES:
        raise ValueError(
            f"the graph has {sizes(graph)}, but a picture holds at most {MAX_NODES:,} nodes and "
            f"{MAX_EDGES:,} edges; draw a part of it, or use tiga info"
        )
    extras.require("draw", "tiga draw", "matplotlib", "networkx", "scipy")
    import networkx as nx
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # The destinations of a graph that is not square are nodes of their own, after the sources.
    first_dst = 0 if graph.num_src == graph.num_dst else graph.num_src
    labels = graph.node_names or [*range(first_dst), *range(graph.num_dst)]
    src, dst = graph.edges()
    pairs = dict.fromkeys(zip(src.tolist(), (dst + first_dst).tolist(), strict=True))
    directed = any((b, a) not in pairs for a, b in pairs)
    drawn = nx.empty_graph(len(labels), nx.DiGraph if directed else nx.Graph)
    drawn.add_edges_from(pairs)
    if first_dst:
        places = nx.bipartite_layout(drawn, range(first_dst))
    else:
        places = nx.spring_layout(drawn.to_undirected(), iterations=100, seed=0)

    labelled = len(labels) <= _MOST_LABELS
    figure = Figure(figsize=(9, 9), dpi=120, layout="constrained")
    axes = figure.subplots()
    axes.set_title(sizes(graph))
    axes.set_axis_off()
    with rc_context({"text.parse_math": False, "text.usetex": False}):  # names stay text
        nx.draw_networkx(
            drawn,
            places,
            arrows=directed and len(pairs) <= _MOST_ARROWS,
            with_labels=labelled,
            ax=axes,
            labels=dict(enumerate(labels)),
            font_size=9,
            node_size=360 if labelled else 25,
            node_color=[_SOURCE if node < first_dst else _DESTINATION for node in drawn],
            edge_color="#808890",
        )
        figure.savefig(output, format=output.suffix[1:] or "png")
