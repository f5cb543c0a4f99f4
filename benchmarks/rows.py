"""The named benchmarks: a workload on a kind of graph, and the speed-up that it aims for."""

from functools import partial

import torch
import workloads as w

# row: (workload, graph, CPU targets, CUDA targets); a target is (infer, train) speed-up
# over the fastest peer.
ROWS = {
    "heat": (w.heat, "uniform", (1.0, 1.8), (1.0, 1.0)),
    "heat-tiny": (w.heat, "tiny", (1.0, 1.0), (1.0, 1.0)),
    "gcn": (w.gcn, "uniform", (1.0, 1.0), (1.5, 1.5)),
    "gcn-social": (w.gcn, "social", (1.1, 1.1), (1.4, 1.4)),
    "gcn-mesh-100": (partial(w.gcn, width=100), "mesh", (1.0, 1.0), (1.8, 1.8)),
    "gcn-learned": (w.gcn_learned, "ragged", (1.0, 5.0), (1.5, 2.0)),
    "sage-max": (w.sage_max, "social", (3.0, 7.0), (10.0, 6.0)),
    "gat": (w.gat, "social", (10.0, 8.0), (3.5, 2.5)),
    "transformer": (w.transformer, "uniform", (9.0, 10.0), (2.4, 6.0)),
    "forces": (w.forces, "mesh", (2.5, 3.5), (1.5, 5.0)),
    "edge-mlp": (w.edge_mlp, "mesh", (11.0, 14.0), (7.0, 6.0)),
    "edge-mlp-deep": (w.edge_mlp_deep, "mesh", (3.0, 2.5), (2.2, 1.8)),
    "schnet": (w.schnet, "mesh", (2.5, 2.2), (1.8, 1.8)),
}
# CPU targets that are lower without AVX-512, where hand-written kernels gain less too.
NARROW = {
    "gat": (10.0, 6.0),
    "transformer": (6.5, 5.5),
    "forces": (2.5, 3.0),
    "edge-mlp": (9.5, 9.0),
}
NETWORKS = ["gat", "transformer", "edge-mlp", "edge-mlp-deep", "schnet"]


def targets_of(row: str, device: str) -> tuple[float, float]:
    _, _, cpu, cuda = ROWS[row]
    if device != "cpu":
        return cuda
    return cpu if torch.backends.cpu.get_cpu_capability() == "AVX512" else NARROW.get(row, cpu)
