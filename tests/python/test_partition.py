"""Splitting a graph and loading its parts, against an oracle in plain Python."""

import pickle
import random

import pytest
import torch

import tiga as tg
from partitions import PLAIN, Oracle, random_graph
from tiga.distributed import (
    load_partition,
    load_partition_book,
    load_partition_feats,
    partition_graph,
)

once = pytest.mark.once


def check_part(config, part, hops, oracle, relations, ndata, typed):
    graph, node_feats, edge_feats, _, name, ntypes, etypes = load_partition(config, part)
    assert (name, ntypes, etypes) == ("g", sorted(ndata), sorted(relations))
    nodes, edges = oracle.part(part, hops)
    expected_nodes = {
        tg.NID: [oracle.nodes.index(node) for node in nodes],
        "inner_node": [oracle.owner[node] == part for node in nodes],
        "part_id": [oracle.owner[node] for node in nodes],
        "orig_id": [node[1] for node in nodes],
    }
    expected_edges = {
        tg.EID: [oracle.edges.index(edge) for edge in edges],
        "inner_edge": [oracle.edge_owner(edge) == part for edge in edges],
        "orig_id": [edge[1] for edge in edges],
    }
    if typed:
        expected_nodes[tg.NTYPE] = [ntypes.index(node[0]) for node in nodes]
        expected_edges[tg.ETYPE] = [etypes.index(edge[0]) for edge in edges]
    assert {key: value.tolist() for key, value in graph.ndata.items()} == expected_nodes
    assert {key: value.tolist() for key, value in graph.edata.items()} == expected_edges
    for fields in (graph.ndata, graph.edata):
        assert fields["_ID"].dtype == fields["orig_id"].dtype == torch.int64
    ends = [(nodes[src], nodes[dst]) for src, dst in zip(*graph.edges(), strict=True)]
    assert ends == [oracle.ends[edge] for edge in edges]
    assert {key: value.tolist() for key, value in node_feats.items()} == {
        f"{ntype}/x": [
            fields["x"][n[1]].tolist() for n in nodes if n[0] == ntype and oracle.owner[n] == part
        ]
        for ntype, fields in ndata.items()
    }
    assert {key: value.tolist() for key, value in edge_feats.items()} == {
        ":".join(etype) + "/w": [
            g.edata["w"][e[1]].item()
            for e in edges
            if e[0] == etype and oracle.edge_owner(e) == part
        ]
        for etype, g in relations.items()
    }


@once
@pytest.mark.parametrize("seed", range(30))
def test_parts_of_random_graphs(seed, tmp_path):
    rng = random.Random(seed)
    size, parts, hops = seed % 25, rng.randint(1, 4), rng.randint(1, 3)
    graph = random_graph(rng, size, size, 2 * size)
    if seed % 3 == 0:
        graph = graph.transpose()
    graph.ndata["x"] = torch.arange(2.0 * size).view(size, 2)
    owners = [rng.randrange(parts) for _ in range(size)]
    nids, eids = partition_graph(
        graph, "g", parts, tmp_path, hops, return_mapping=True, assignment=owners
    )
    oracle = Oracle({PLAIN: graph}, {"_N": owners})
    assert nids.tolist() == [node for _, node in oracle.nodes]
    assert eids.tolist() == [edge for _, edge in oracle.edges]
    assert nids.dtype == eids.dtype == torch.int64
    for part in range(parts):
        check_part(tmp_path / "g.json", part, hops, oracle, {PLAIN: graph}, {"_N": graph.ndata}, 0)


def random_shop(rng, parts):
    sizes = {"user": rng.randint(1, 9), "item": rng.randint(0, 6), "shop": rng.randint(0, 3)}
    etypes = [
        ("user", "buys", "item"),
        ("user", "follows", "user"),
        ("shop", "sells", "item"),
        ("item", "follows", "item"),
    ]
    relations = {etype: random_graph(rng, sizes[etype[0]], sizes[etype[2]], 12) for etype in etypes}
    ndata = {ntype: {"x": torch.arange(size) + 100 * len(ntype)} for ntype, size in sizes.items()}
    owners = {ntype: [rng.randrange(parts) for _ in range(size)] for ntype, size in sizes.items()}
    return relations, ndata, owners


@once
@pytest.mark.parametrize("seed", range(12))
def test_parts_and_book_of_random_heterogeneous_graphs(seed, tmp_path):
    rng = random.Random(seed)
    parts, hops = rng.randint(1, 4), rng.randint(1, 3)
    relations, ndata, owners = random_shop(rng, parts)
    graph, oracle = tg.HeteroGraph(relations, ndata=ndata), Oracle(relations, owners)
    nids, eids = partition_graph(
        graph, "g", parts, tmp_path, hops, return_mapping=True, assignment=owners
    )
    for part in range(parts):
        check_part(tmp_path / "g.json", part, hops, oracle, relations, ndata, True)

    part = rng.randrange(parts)
    book, _, ntypes, etypes = load_partition_book(tmp_path / "g.json", part)
    assert (book.partid, book.num_partitions(), book.is_homogeneous) == (part, parts, False)
    assert book.etypes == [etype[1] for etype in sorted(relations)]
    sides = [
        ("n", oracle.nodes, oracle.owner.get, ntypes, nids, "num_nodes"),
        ("e", oracle.edges, oracle.edge_owner, etypes, eids, "num_edges"),
    ]
    for letter, items, owner, types, mappings, total in sides:

        def ask(method, *args, letter=letter):
            return getattr(book, method.replace("?", letter))(*args)

        everything = list(range(len(items)))
        mine = [new for new in everything if owner(items[new]) == part]
        assert ask("?id2partid", everything).tolist() == [owner(item) for item in items]
        assert ask("partid2?ids", part).tolist() == mine
        assert ask("?id2local?id", mine, part).tolist() == list(range(len(mine)))
        assert book.metadata()[part][total] == len(mine)
        offsets = [0]
        for kind, type_id in types.items():
            news = [new for new in everything if items[new][0] == kind]
            typed = list(range(len(news)))
            local = [index for index in typed if news[index] in mine]
            assert mappings[kind].tolist() == [items[new][1] for new in news]
            found = [ids.tolist() for ids in ask("map_to_per_?type", news)]
            assert found == [[type_id] * len(news), typed]
            assert ask("map_to_homo_?id", typed, kind).tolist() == news
            assert ask("?id2partid", typed, kind).tolist() == [owner(items[new]) for new in news]
            assert ask("partid2?ids", part, kind).tolist() == local
            assert ask("?id2local?id", local, part, kind).tolist() == list(range(len(local)))
            offsets.append(offsets[-1] + len(local))
        assert getattr(book, f"local_{letter}type_offset") == offsets


class Weighted(tg.MessagePassing):
    def edge(self, src, dst, edge):
        return edge.w * src.x


@pytest.mark.parametrize(("owners", "parts"), [([0, 0, 1, 1, 1], 2), ([0, 0, 1, 1, 2], 4)])
def test_loops_repeats_and_edge_data_stay_in_step(owners, parts, tmp_path):
    graph = tg.Graph.from_coo([0, 1, 2, 2, 3, 3], [1, 2, 3, 3, 3, 0], num_src=5, num_dst=5)
    graph.edata["w"] = torch.arange(1.0, 7.0)
    x = torch.tensor([1.0, 10, 100, 1000, 7], requires_grad=True)
    partition_graph(graph, "g", parts, tmp_path, assignment=owners)
    total = torch.zeros(5)
    for part in range(parts):
        local, _, edge_feats, *_ = load_partition(tmp_path / "g.json", part)
        w = torch.zeros(local.num_edges)
        w[local.edata["inner_edge"].bool()] = edge_feats["_N:_E:_N/w"]
        nodes = local.ndata["orig_id"]
        total = total.index_add(0, nodes, Weighted()(local, src={"x": x[nodes]}, edge={"w": w}))
    assert total.tolist() == [6000, 1, 20, 5700, 0]
    assert torch.autograd.grad(total.sum(), x)[0].tolist() == [1, 2, 7, 11, 0]


@once
def test_fields_keep_their_dtypes_and_names(tmp_path):
    graph = tg.Graph.from_coo([0, 1, 2], [1, 2, 0])
    values = torch.tensor([[0, 1], [2, 0], [4, 8]])
    kinds = (torch.bool, torch.uint16, torch.bfloat16, torch.float8_e5m2, torch.complex128)
    graph.ndata = {f"a/{dtype}": values.to(dtype) for dtype in kinds} | {
        "_ID": values.T.contiguous().T,
        "none": values[:, :0],
        "learned": values.float().requires_grad_(),
    }
    graph.gdata["label"] = torch.tensor(3)
    partition_graph(graph, "g", 2, tmp_path, assignment=[1, 0, 1])
    local, found, *_ = load_partition(tmp_path / "g.json", 1)
    assert local.ndata["orig_id"].tolist() == [0, 2, 1]
    assert local.gdata["label"].item() == 3
    assert (local.ndata["inner_node"].dtype, local.ndata["part_id"].dtype) == (
        torch.uint8,
        torch.long,
    )
    assert len(found) == len(graph.ndata)
    for name, value in graph.ndata.items():
        assert found[f"_N/{name}"].dtype == value.dtype
        assert found[f"_N/{name}"].tolist() == value.tolist()[::2]


@once
def test_features_can_be_left_out_or_loaded_alone(tmp_path):
    graph = random_graph(random.Random(1), 6, 6, 20)
    graph.ndata["x"] = torch.arange(6)
    assert partition_graph(graph, "g", 1, tmp_path) is None
    config = tmp_path / "g.json"
    assert load_partition(config, 0, load_feats=False)[1:3] == ({}, {})
    nodes, edges = load_partition_feats(config, 0, load_edges=False)
    assert (nodes["_N/x"].tolist(), edges) == (list(range(6)), None)
    nodes, edges = load_partition_feats(config, 0, load_nodes=False)
    assert (nodes, list(edges)) == (None, ["_N:_E:_N/w"])


@once
def test_no_halo_is_allowed_only_where_no_edge_is_cut(tmp_path):
    graph = tg.Graph.from_coo([0, 2], [1, 3])
    partition_graph(graph, "g", 2, tmp_path, 0, assignment=[0, 0, 1, 1])
    assert load_partition(tmp_path / "g.json", 1)[0].ndata["orig_id"].tolist() == [2, 3]
    with pytest.raises(ValueError, match="num_hops is 0, which would drop the 2 edges"):
        partition_graph(graph, "g", 2, tmp_path, 0, assignment=[0, 1, 0, 1])


@once
def test_the_book_checks_its_arguments(tmp_path):
    relations, ndata, owners = random_shop(random.Random(5), 2)
    graph = tg.HeteroGraph(relations, ndata=ndata)
    partition_graph(graph, "g", 2, tmp_path, assignment=owners)
    book = pickle.loads(pickle.dumps(load_partition_book(tmp_path / "g.json", 0)[0]))
    size = graph.num_nodes()
    assert book.nid2partid(torch.tensor([[0], [size - 1]], dtype=torch.int32)).tolist() == [
        [0],
        [1],
    ]
    assert book.nid2partid(0).item() == 0
    assert book.to_canonical_etype("buys") == ("user", "buys", "item")
    for wrong in (-1, size):
        with pytest.raises(
            IndexError, match=f"nids holds {wrong}, but the ids are 0 to {size - 1}"
        ):
            book.nid2partid([0, wrong])
    with pytest.raises(IndexError, match="but the nodes that part 0 owns are 0 to"):
        book.nid2localnid([size - 1], 0)
    with pytest.raises(ValueError, match="partid is 2, but num_parts is 2"):
        book.partid2eids(2)
    with pytest.raises(ValueError, match="ntype is 'cat'; pass one of"):
        book.partid2nids(0, "cat")
    with pytest.raises(ValueError, match="'follows', but several relations have that name"):
        book.eid2partid([0], "follows")


@once
def test_a_heterogeneous_graph_describes_itself():
    buys = tg.Graph.from_coo([0, 2], [1, 0], num_src=3, num_dst=2)
    graph = tg.HeteroGraph({("user", "buys", "item"): buys}, ndata={"user": {"x": torch.ones(3)}})
    assert graph["buys"] is graph["user", "buys", "item"] is buys
    graph = pickle.loads(pickle.dumps(graph))
    assert (graph.ntypes, graph.etypes) == (["item", "user"], [("user", "buys", "item")])
    assert (graph.num_nodes("item"), graph.num_nodes("user"), graph.num_nodes()) == (2, 3, 5)
    assert list(graph.ndata["user"]) == ["x"]
    with pytest.raises(
        ValueError, match=r"ndata\['item'\]\['y'\] has shape \(3,\), but .* 2 nodes"
    ):
        graph.ndata["item"]["y"] = torch.ones(3)


WIDE = tg.Graph.from_coo([0, 2], [1, 0], num_src=3, num_dst=2)


@once
@pytest.mark.parametrize(
    ("relations", "ndata", "error", "message"),
    [
        ({}, None, ValueError, "relations is empty"),
        ({"buys": WIDE}, None, TypeError, "has the key 'buys'"),
        ({("a", "r", "b"): [0]}, None, TypeError, "is a list"),
        ({("a:b", "r", "b"): WIDE}, None, ValueError, "without ':' and '/'"),
        ({("_N", "r", "b"): WIDE}, None, ValueError, "stands for nodes of any type"),
        ({("a", "r", "a"): WIDE}, None, ValueError, "is 3 and num_dst .* is 2, but both count 'a'"),
        ({("a", "r", "b"): WIDE}, {"c": {}}, ValueError, "'c', which no relation has"),
        ({("a", "r", "b"): WIDE}, {"a": torch.ones(3)}, TypeError, "pass a dict of tensors"),
    ],
)
def test_relations_that_make_no_graph(relations, ndata, error, message):
    with pytest.raises(error, match=message):
        tg.HeteroGraph(relations, ndata=ndata)


TYPED = tg.HeteroGraph({("a", "r", "b"): WIDE})


@once
@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"g": "cora"}, TypeError, "g is a str"),
        ({"g": WIDE}, ValueError, "3 sources and 2 destinations"),
        ({"graph_name": "../g"}, ValueError, "graph_name is '../g'"),
        ({"graph_name": "g" * 300}, ValueError, "1 to 200 bytes"),
        ({"num_parts": 0}, ValueError, "num_parts is 0"),
        ({"num_parts": 10**12}, ValueError, "pass 1 to 65,536"),
        ({"num_parts": 2.0}, TypeError, "num_parts is 2.0"),
        ({"num_hops": -1}, ValueError, "num_hops is -1"),
        ({"part_method": "spectral"}, ValueError, "part_method is 'spectral'"),
        ({"assignment": [0, 1]}, ValueError, r"shape \(2,\), but there are 3 nodes"),
        ({"assignment": [0, 2, 1]}, ValueError, r"assignment\[1\] is 2, but num_parts is 2"),
        ({"assignment": [0, 0, -1]}, ValueError, r"assignment\[2\] is -1"),
        ({"assignment": torch.zeros(3)}, TypeError, "assignment has dtype torch.float32"),
        ({"assignment": [0, 0, 1], "balance_edges": True}, ValueError, "nothing can be balanced"),
        ({"balance_ntypes": [0.5, 1, 2]}, TypeError, "balance_ntypes is a list of dtype float64"),
        ({"g": TYPED, "assignment": [0] * 5}, TypeError, "pass a dict with the keys"),
        ({"g": TYPED, "assignment": {"a": [0] * 3}}, ValueError, "no entry for 'b'"),
        ({"g": TYPED, "balance_ntypes": {"c": [0]}}, ValueError, "has the key 'c'"),
    ],
)
def test_a_wrong_argument_is_named_and_nothing_is_written(changes, error, message, tmp_path):
    arguments = {"g": tg.Graph.from_coo([0, 1], [1, 2]), "graph_name": "g", "num_parts": 2}
    with pytest.raises(error, match=message):
        partition_graph(**arguments | changes, out_path=tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


@once
def test_fields_that_are_left_out_are_named(tmp_path):
    graph = tg.Graph.from_coo([0], [1])
    graph.srcdata["h"] = torch.ones(2)
    with pytest.warns(UserWarning, match=r"g.srcdata holds \['h'\], which the parts leave out"):
        partition_graph(graph, "g", 1, tmp_path)
