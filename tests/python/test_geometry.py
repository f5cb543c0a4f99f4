"""What kernels read of a graph's geometry, its gradients, and the graphs that keep it."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import stored_files
import tiga as tg
from points import Displacements, Pair, displacements, listed, pair_energy

# Shared, so that each program compiles once.
GEOMETRY, PAIR = Displacements(), Pair()
CELL = torch.tensor([[2.0, 0.1, 0.3], [0.4, 1.8, 0.0], [-0.2, 0.5, 2.2]], dtype=torch.float64)


def atoms(count, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return 4 * torch.rand(count, 3, dtype=torch.float64, generator=generator) - 1


def crystal(count=6, seed=0, cell=CELL, **options):
    return tg.Graph.radius(atoms(count, seed), 1.9, periodic=cell, **options)


def steps_of(graph):
    return GEOMETRY(graph=graph)[0]


@pytest.mark.parametrize("form", ["none", "box", "lattice", "batch", "two sets"])
def test_displacement_distance_and_shift(form):
    positions, batch, options, cells = atoms(8), torch.arange(8) % 2, {}, None
    if form == "box":
        options, cells = {"periodic": CELL.diagonal()}, CELL.diagonal().diag()
    elif form == "batch":
        both = torch.stack([CELL, 1.2 * CELL.T])
        options, cells = {"periodic": both, "batch": batch}, both[batch]
    elif form != "none":
        options, cells = {"periodic": CELL}, CELL
    candidates = atoms(5, seed=1) if form == "two sets" else None
    graph = tg.Graph.radius(positions, 2.1, candidates=candidates, **options)
    steps = displacements(graph, positions, cells, candidates=candidates)
    shift = torch.zeros(len(steps), 3, dtype=torch.int64) if cells is None else graph.shift
    assert 0 < steps.norm(dim=1).max() <= 2.1
    for run in (GEOMETRY, GEOMETRY.reference):
        assert_close(run(graph=graph), (steps, steps.norm(dim=1), shift))
    assert_close(steps_of(graph.transpose()), -steps)


def test_forces_and_stress_can_be_trained_on():
    positions, cell = atoms(6).requires_grad_(), CELL.clone().requires_grad_()
    with torch.no_grad():
        graph = tg.Graph.radius(positions, 1.9, periodic=cell)

    def two_orders(energy):
        first = torch.autograd.grad(energy, (positions, cell), create_graph=True)
        loss = sum(x.square().sum() for x in first)
        return energy, first, torch.autograd.grad(loss, (positions, cell))

    expected = two_orders(pair_energy(displacements(graph, positions, cell)))
    for _ in range(2):  # a backward pass frees nothing that the graph needs
        assert_close(two_orders(PAIR(graph=graph).sum()), expected)


def test_the_stress_of_a_batch_agrees_with_finite_differences():
    batch = tg.batch([crystal(5, 1), crystal(3, 2, 1.1 * CELL.T)])

    def energies(strain):
        carried = torch.eye(3) + strain
        positions = (batch.positions[:, None] @ carried[batch.ver_subgraph_idx])[:, 0]
        return PAIR(graph=batch.with_geometry(positions, periodic=batch.periodic @ carried)).sum()

    strain = torch.zeros(2, 3, 3, dtype=torch.float64, requires_grad=True)
    (stress,) = torch.autograd.grad(energies(strain), strain)
    nudges = 1e-6 * torch.eye(18, dtype=torch.float64).view(18, 2, 3, 3)
    slopes = torch.stack([energies(x) - energies(-x) for x in nudges]).detach() / 2e-6
    assert stress.abs().min() > 1e-3
    assert_close(stress.flatten(), slopes, atol=1e-6, rtol=1e-6)


def test_coincident_points_have_finite_gradients():
    positions = torch.ones(3, 3, dtype=torch.float64, requires_grad=True)
    graph = tg.Graph.radius(positions, 0.5, periodic=CELL)
    for run in (PAIR, PAIR.reference):
        energy = run(graph=graph).sum()
        (first,) = torch.autograd.grad(energy, positions, create_graph=True)
        (second,) = torch.autograd.grad(first.square().sum(), positions)
        assert (energy.item(), first.abs().sum().item(), second.abs().sum().item()) == (6, 0, 0)


@pytest.mark.once
def test_a_bound_field_wins_and_ndata_works():
    class Weighted(tg.MessagePassing):
        def edge(self, src, dst, edge):
            return src.x * edge.distance + edge.displacement[:, 0]

    graph = tg.Graph.from_coo([0, 1], [1, 0]).with_geometry([[0.0, 0], [3, 4]])
    x, kernel = {"x": torch.tensor([1.0, 10])}, Weighted()
    for _ in range(3):  # the third takes the shortest path, where positions must not be stale
        assert kernel(graph=graph, ndata=x).tolist() == [53, 2]
    assert kernel(graph=graph.with_geometry([[0.0, 0], [0, 2]]), ndata=x).tolist() == [20, 2]
    assert kernel.cache_info["misses"] == 1
    assert kernel.reference(graph=graph, src=x, edge={"distance": x["x"]}).tolist() == [103, -2]
    with pytest.raises(ValueError, match=r"src= has no fields; pass src="):
        kernel(graph=graph)
    with pytest.raises(ValueError, match=r"edge.distance is not bound.* with_geometry"):
        kernel(graph=tg.Graph.from_coo([0, 1], [1, 0]), ndata=x)


@pytest.mark.once
def test_a_write_to_the_originals_is_an_error_until_an_update():
    positions, cell = atoms(6), CELL.clone()
    graph = tg.Graph.radius(positions, 1.9, periodic=cell, skin=0.3)
    for name, tensor in (("positions", positions), ("periodic", cell), ("positions", None)):
        for _ in range(3):
            steps_of(graph)
        (graph.positions if tensor is None else tensor).mul_(1.01)
        with pytest.raises(ValueError, match=f"{name} was changed in place.* graph.update"):
            steps_of(graph)
        graph = graph.update(positions, periodic=cell)
        assert_close(steps_of(graph), displacements(graph, positions, cell))


@pytest.mark.once
@pytest.mark.parametrize("name", ["positions", "periodic"])
def test_the_step_of_a_fused_optimiser_is_noticed(name):
    given = {"positions": atoms(6), "periodic": CELL.clone()}
    optimiser = torch.optim.SGD([given[name].requires_grad_()], lr=1e-3, fused=True)
    graph = tg.Graph.radius(cutoff=1.9, **given)
    for run in (PAIR, tg.jit(lambda graph: PAIR(graph=graph))):
        run(graph=graph).sum().backward()
        optimiser.step()
        with pytest.raises(ValueError, match=f"{name} was changed in place"):
            run(graph=graph)
        graph = graph.update(**given)
        assert_close(run(graph=graph).sum(), pair_energy(displacements(graph, *given.values())))


@pytest.mark.once
def test_joined_graphs_notice_a_write_to_a_members_originals():
    positions = atoms(6)
    members = [crystal(), tg.Graph.radius(positions, 1.9)]
    batch, joined = tg.batch(members), tg.Graph.cat(members[1:])
    positions.mul_(1.01)
    for graph in (batch, joined):
        with pytest.raises(ValueError, match="positions was changed in place"):
            steps_of(graph)
    steps = steps_of(batch.with_geometry(torch.cat([atoms(6), positions])))
    assert_close(steps[members[0].num_edges :], displacements(members[1], positions))


@pytest.mark.once
def test_lists_take_the_dtype_of_the_other_points():
    graph = crystal(candidates=atoms(4).tolist()).update(atoms(6, 1).tolist())
    assert_close((graph.positions, graph.periodic), (atoms(6, 1), CELL), rtol=0, atol=0)
    assert_close(graph.candidates, atoms(4), rtol=0, atol=0)


@pytest.mark.once
def test_rows_in_a_list_and_big_endian_arrays_keep_their_values():
    array = atoms(6).numpy()
    for given in (list(array), list(atoms(6)), list(map(tuple, array)), array.astype(">f8")):
        graph = tg.Graph.radius(given, 1.9, periodic=CELL.numpy().astype(">f8"))
        assert_close((graph.positions, graph.periodic), (atoms(6), CELL), rtol=0, atol=0)


@pytest.mark.once
def test_a_stencil_has_both_its_offsets_and_a_geometry():
    class Stretched(tg.MessagePassing):
        def edge(self, src, dst, edge):
            return edge.distance * edge.offset[:, 0]

    graph, kernel = tg.Graph.stencil((3,)).with_geometry([[0.0], [1], [5]]), Stretched()
    for run in (kernel, kernel.reference, torch.compile(kernel, fullgraph=True, backend="eager")):
        assert run(graph=graph).tolist() == [1, 3, -4]


@pytest.mark.once
def test_update_keeps_the_fields_of_nodes_only():
    graph = crystal()
    graph.ndata["z"], graph.edata["w"] = torch.arange(6), torch.ones(graph.num_edges)
    moved = graph.update(atoms(6, seed=3))
    assert (list(moved.ndata), list(moved.edata), list(graph.edata)) == (["z"], [], ["w"])


def test_a_neighbour_list_from_elsewhere_takes_shifts():
    graph = crystal()
    order = torch.randperm(graph.num_edges)
    bare = tg.Graph.from_coo(*(ids[order] for ids in graph.edges()), num_src=6, num_dst=6)
    given = bare.with_geometry(graph.positions, periodic=CELL, shift=graph.shift[order].float())
    assert_close(steps_of(given), steps_of(graph)[order])
    assert (bare.positions, bare.periodic, bare.shift) == (None, None, None)


@pytest.mark.once
def test_what_cannot_have_a_geometry_is_refused():
    graph, pair, half = tg.Graph.from_coo([0], [1]), atoms(2), [[0.5, 0, 0]]
    for call, message in (
        (lambda: graph.with_geometry(atoms(3)), r"positions has shape \(3, 3\); pass \(2, 3\)"),
        (lambda: graph.with_geometry(pair / 0), r"positions\[0\] is \[.*inf"),
        (lambda: graph.with_geometry(pair, periodic=CELL), "the graph has no shifts"),
        (lambda: graph.with_geometry(pair, shift=[[0, 0, 1]]), "the graph has no cell"),
        (lambda: graph.with_geometry(pair, periodic=CELL, shift=half), r"shift\[0\] is \[0.5"),
        (lambda: graph.with_geometry(pair, periodic=CELL, shift=[0]), r"pass \(1, 3\)"),
        (lambda: tg.Graph.from_coo([0], [1], num_src=1).with_geometry(pair), "candidates is None"),
        (lambda: crystal().add_self_loops(), "the graph has geometry"),
        (lambda: tg.batch([crystal(), graph]), "member 1 has no geometry"),
        (lambda: tg.batch([crystal(), graph.with_geometry(pair.float())]), "float32 .* member 1"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_joined_graphs_keep_their_geometry():
    two_cells = {"cell": torch.stack([CELL, CELL.T]), "batch": torch.arange(4) % 2}
    members = [
        crystal(5, 1),
        tg.Graph.knn(atoms(4), 2),
        crystal(0),
        crystal(3, 2, CELL.diagonal()),
        crystal(4, 3, **two_cells),
    ]
    expected = [GEOMETRY.reference(graph=member)[0] for member in members]
    batch = tg.batch(members, pad_nodes=20, pad_edges=sum(map(len, expected)) + 2)
    assert_close(steps_of(batch), torch.cat([*expected, torch.zeros(2, 3)]))
    assert_close([GEOMETRY.reference(graph=member)[0] for member in batch.unbatch()], expected)
    assert_close(batch.unbatch()[0].periodic, CELL)

    bipartite = crystal(2, 4, candidates=atoms(7))
    joined, both = tg.Graph.cat([bipartite, batch]), [steps_of(bipartite), steps_of(batch)]
    assert_close(steps_of(joined.transpose()), -torch.cat(both))


def saved(graph, path):
    tg.save(graph, path, overwrite=True)
    return tg.load(path, verify=True)


@pytest.mark.once
@pytest.mark.parametrize("way", ["to", "pickle", "deepcopy", "save"])
def test_copies_keep_the_geometry_and_can_be_updated(way, tmp_path):
    duplicate = {
        "to": lambda graph: graph.to("cpu"),
        "pickle": lambda graph: pickle.loads(pickle.dumps(graph)),
        "deepcopy": copy.deepcopy,
        "save": lambda graph: saved(graph, tmp_path / "graph.tiga"),
    }[way]
    slab = {"periodic": CELL, "pbc": [True, False, True], "candidates": atoms(4, 1), "skin": 0.2}
    graph = tg.Graph.radius(atoms(6).requires_grad_(), 1.9, **slab)
    for original in (graph, graph.transpose(), tg.batch([crystal(), crystal(2, 1, CELL.T)])):
        assert_close(GEOMETRY.reference(graph=duplicate(original)), GEOMETRY(graph=original))
    moved = atoms(6, 5)
    assert listed(duplicate(graph).update(moved)) == listed(tg.Graph.radius(moved, 1.9, **slab))


@pytest.mark.once
def test_a_stored_geometry_is_paged(tmp_path):
    graph = saved(crystal(40), tmp_path / "graph.tiga")
    with tg.execution(memory="64KiB"):
        assert_close(PAIR(graph=graph), PAIR.reference(graph=graph))
    assert "paged" in PAIR.explain()


@pytest.mark.once
def test_files_are_read_as_the_format_says(tmp_path):
    path, bare = tmp_path / "graph.tiga", stored_files.topology([0], [1], 2, 2)

    def loaded(**arrays):
        sections = bare | {("geometry", name): array for name, array in arrays.items()}
        path.write_bytes(stored_files.encode((2, 2, 1), sections))
        return tg.load(path)

    assert loaded().positions is None  # as every file from before there was geometry
    positions, box, shift = np.array([[1.0], [4.0]]), np.array([10.0]), np.array([[1]], np.int8)
    graph = loaded(positions=positions, periodic=box, shift=shift)
    assert GEOMETRY.reference(graph=graph)[0].tolist() == [[7]]
    for arrays, name in (({"periodic": box}, "shift"), ({"candidates": box}, "candidates")):
        with pytest.raises(ValueError, match=rf"is damaged: geometry\['{name}'\]"):
            loaded(positions=positions, **arrays)


@pytest.mark.once
def test_torch_func_reaches_the_positions():
    graph, positions = crystal(), atoms(6)
    expected = torch.func.grad(lambda x: pair_energy(displacements(graph, x, CELL)))
    searched = torch.func.grad(lambda x: PAIR(graph=graph.update(x)).sum())
    assert_close(searched(positions), expected(positions))
    several = torch.stack([positions, 1.01 * positions])
    energies = torch.func.vmap(lambda x: PAIR(graph=graph.with_geometry(x)).sum())(several)
    assert_close(
        energies, torch.stack([pair_energy(displacements(graph, x, CELL)) for x in several])
    )


@pytest.mark.once
def test_torch_compile_reads_each_graphs_own_geometry():
    energy = torch.compile(lambda graph: PAIR(graph=graph).sum(), fullgraph=True, backend="eager")
    graph = crystal()
    for positions in (atoms(6), 1.01 * atoms(6)):
        moved = graph.with_geometry(positions)
        assert_close(energy(moved), pair_energy(displacements(graph, positions, CELL)))
    positions.add_(1)
    with pytest.raises(Exception, match="positions was changed in place"):
        energy(moved)


@pytest.mark.once
def test_jit_captures_calls_and_searches():
    graph, positions = crystal(skin=0.3), (1.01 * atoms(6)).requires_grad_()

    def energies(graph, x):
        moved = graph.update(1.01 * x)
        both = [PAIR(graph=each).sum() for each in (graph, graph.with_geometry(x), moved)]
        return torch.stack(both)

    found, expected = tg.jit(energies)(graph, positions), energies(graph, positions)
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(x.sum(), positions) for x in (found, expected)))


@pytest.mark.once
def test_a_captured_step_moves_the_points_and_returns_their_graph():
    def step(graph, x):
        x.add_(0.01 * PAIR(graph=graph)[:, None])
        before = PAIR(graph=graph.with_geometry(x))
        graph = graph.update(x)
        return graph, before + PAIR(graph=graph), tg.Graph.knn(2 * x, 2)

    runs = []
    for run in (step, tg.jit(step)):
        x = atoms(6)
        graph = tg.Graph.radius(x, 1.9, periodic=CELL, skin=0.3)
        for _ in range(3):
            graph, energies, nearest = run(graph, x)
        runs.append((x.clone(), energies, steps_of(graph), steps_of(nearest)))
        x.add_(1)
        with pytest.raises(ValueError, match="positions was changed in place"):
            steps_of(graph)
    assert_close(*runs)


@pytest.mark.once
def test_a_capture_notices_a_write_that_it_has_only_recorded():
    def stale(graph, x):
        x.mul_(1.1)
        return PAIR(graph=graph)

    positions = atoms(6)
    with pytest.raises(ValueError, match="positions was changed in place"):
        tg.jit(stale)(tg.Graph.radius(positions, 1.9), positions)


@pytest.mark.once
def test_jit_captures_the_cells_of_a_batch():
    batch = tg.batch([crystal(5, 1), crystal(3, 2, 1.1 * CELL.T)])
    x, cells = ((1.01 * x).requires_grad_() for x in (batch.positions, batch.periodic))
    energy = tg.jit(lambda g, x, c: PAIR(graph=g.with_geometry(x, periodic=c)).sum())
    steps = displacements(batch, x, cells[batch.ver_subgraph_idx])
    totals = energy(batch, x, cells), pair_energy(steps)
    assert_close(*((total, torch.autograd.grad(total, (x, cells))) for total in totals))


@pytest.mark.once
def test_a_loop_moves_the_points_but_cannot_search():
    graph, start = crystal(), atoms(6)

    def step(x):
        return x + 0.01 * PAIR(graph=graph.with_geometry(x))[:, None]

    assert_close(tg.repeat(start, step, iterations=3), step(step(step(start))))
    with pytest.raises(tg.UnsupportedError, match="building a graph.*loop body.*with_geometry"):
        tg.repeat(start, lambda x: x + PAIR(graph=graph.update(x))[:, None], iterations=3)
