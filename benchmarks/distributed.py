"""Trains on a mesh with two ranks of one thread each, beside one thread on the whole graph.

A step is three layers of 64 features, their gradients, DDP's all-reduce and SGD, over loopback.
Memory is the most that a rank has resident, beyond what it had after a step on a tiny graph.
The least that can be sent is each halo row once a layer, and its gradient once back.
The lines for more ranks are estimates: the halos are measured, on parts that METIS cut, but nothing
is run.
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import torch
import torch.distributed as dist
from graphs import lattice
from memory import resident_mib
from torch import nn

import tiga as tg
from tiga.distributed import DistGraph, load_partition, partition_graph

NODES, ESTIMATED_NODES, WIDTH, LAYERS, ROUNDS = 64**3, 100**3, 64, 3, 9
LINK_BYTES_PER_SECOND = 10e9 / 8


class Sage(tg.MessagePassing):
    reducer = tg.mean()

    def __init__(self):
        super().__init__()
        self.near, self.own = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH, bias=False)

    def edge(self, src, dst, edge):
        return src.x

    def node(self, dst, mean):
        return (self.near(mean) + self.own(dst.x)).relu()


class EdgeNetwork(tg.MessagePassing):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))

    def edge(self, src, dst, edge):
        return self.net(torch.cat([src.x, dst.x], -1)) / 18


ROWS = {"sage": Sage, "edge-network": EdgeNetwork}


class Model(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.encode = nn.Linear(3, WIDTH)
        self.layers = nn.ModuleList(layer() for _ in range(LAYERS))

    def forward(self, graph, x):
        x = self.encode(x)
        for layer in self.layers:
            x = layer(graph, ndata={"x": x})
        return x.square().sum() * 1e-6


def mesh(nodes: float) -> tg.Graph:
    edges = lattice(round(nodes ** (1 / 3)), "cpu")
    return tg.Graph.from_csr(edges.row_ptr, edges.src)


def train(layer: type, folder: Path, rank: int, ranks: int) -> tuple[float, float, int, int]:
    """Milliseconds and bytes sent a step, MiB, and the halo. No ranks means a plain graph."""
    torch.set_num_threads(1)
    model = Model(layer)
    if ranks:
        store = folder / f"store-{layer.__name__}-{ranks}"
        dist.init_process_group("gloo", f"file://{store}", world_size=ranks, rank=rank)
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    for name in ("tiny", "mesh"):
        Path("/proc/self/clear_refs").write_text("5")
        before, seconds = resident_mib("VmRSS"), []
        stem = folder / f"{name}{ranks}"
        graph = DistGraph(f"{stem}.json") if ranks else tg.load(stem)
        x = torch.randn(graph.num_dst, 3)
        for _ in range(ROUNDS):
            start = time.perf_counter()
            optimizer.zero_grad()
            model(graph, x).backward()
            optimizer.step()
            seconds.append(time.perf_counter() - start)
    traffic = (graph.bytes_sent // ROUNDS, graph.num_halo) if ranks else (0, 0)
    return 1e3 * statistics.median(seconds), resident_mib("VmHWM") - before, *traffic


def compare(layer: type, folder: Path) -> float:
    """Prints the comparison, and returns the milliseconds for the whole graph."""
    found = {}
    for ranks in (0, 1, 2):
        with ThreadPoolExecutor() as threads:
            jobs = [
                threads.submit(harness.in_new_process, train, layer, folder, rank, ranks)
                for rank in range(max(ranks, 1))
            ]
        ms, mib, sent, halo = zip(*(job.result() for job in jobs), strict=True)
        found[ranks] = max(ms)
        label = ("whole graph", "one rank", "two ranks")[ranks]
        print(
            f"{layer.__name__:12}{label:12}{max(ms):7.0f} ms{max(mib):6.0f} MiB a rank", flush=True
        )
    print(
        f"{layer.__name__:12}two ranks are {found[1] / found[2]:.2f}x one rank, and "
        f"{found[0] / found[2]:.2f}x the whole graph; {sum(sent):,} bytes sent a step, of at least "
        f"{step_bytes(sum(halo)):,}"
    )
    return found[0]


def step_bytes(halo: int) -> int:
    return halo * WIDTH * 4 * 2 * LAYERS


def estimate(folder: Path, nodes: float, ms_per_node: float) -> None:
    graph = mesh(nodes)
    print(f"ESTIMATES for Sage on {graph.num_dst:,} nodes, with links of 10 Gbit/s and no overlap")
    for ranks in (8, 64, 512):
        partition_graph(graph, "many", ranks, folder)
        owned = halo = 0
        for rank in range(ranks):
            inner = load_partition(folder / "many.json", rank)[0].ndata["inner_node"]
            owned, halo = max(owned, int(inner.sum())), max(halo, int((inner == 0).sum()))
        compute, send = owned * ms_per_node, 1e3 * step_bytes(halo) / LINK_BYTES_PER_SECOND
        print(
            f"{ranks:4} ranks: at most {owned:,} owned and {halo:,} halo nodes; "
            f"{step_bytes(halo) / 1e6:.1f} MB, {compute:.1f} + {send:.1f} ms a step; "
            f"{graph.num_dst * ms_per_node / (compute + send):.1f}x one rank",
            flush=True,
        )


def main() -> None:
    parser = harness.parser_for(__doc__)
    harness.add_rows(parser, ROWS)
    parser.add_argument("--no-estimates", action="store_true")
    args = parser.parse_args()
    harness.begin("one thread a rank")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for stem, nodes in (("tiny", 64), ("mesh", NODES * args.scale)):
            graph = mesh(nodes)
            tg.save(graph, folder / f"{stem}0")
            for ranks in (1, 2):
                partition_graph(graph, f"{stem}{ranks}", ranks, folder)
        ms = {row: compare(ROWS[row], folder) for row in args.rows or ROWS}
        if "sage" in ms and not args.no_estimates:
            estimate(folder, ESTIMATED_NODES * args.scale, ms["sage"] / graph.num_dst)


if __name__ == "__main__":
    main()
