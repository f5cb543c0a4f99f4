"""The smallest complete Tiga program: one call on three nodes, and its gradients."""

import torch

import tiga as tg


class Conductive(tg.MessagePassing):
    reducer = tg.sum()

    def edge(self, src, dst, edge):
        return edge.c * src.T

    def node(self, dst, incoming):
        return incoming + dst.b


# A row lists the sources of one destination. The edges are 0>0, 2>0, 1>1, 0>2 and 1>2.
row_ptr = torch.tensor([0, 2, 3, 5])
col_idx = torch.tensor([0, 2, 1, 0, 1])
graph = tg.Graph.from_csr(row_ptr, col_idx, num_src=3)

T = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
c = torch.tensor([2.0, 3.0, 4.0, 5.0, 6.0], requires_grad=True)
b = torch.tensor([0.1, 0.2, 0.3], requires_grad=True)

kernel = Conductive()
result = kernel(graph=graph, src={"T": T}, dst={"b": b}, edge={"c": c})
dT, dc, db = torch.autograd.grad(result.sum(), [T, c, b])

for name, values in {"result": result, "dT": dT, "dc": dc, "db": db}.items():
    print(f"{name}: {[round(value, 4) for value in values.tolist()]}")
print(f"\n{kernel.explain()}")
