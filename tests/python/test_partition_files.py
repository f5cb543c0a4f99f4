"""A partition's files: what names a run, what is refused, and what a failure leaves."""

import codecs
import json
import os
import shutil
import signal

import pytest
import torch

import tiga as tg
from partitions import grid
from tiga import _core
from tiga.distributed import _folder, load_partition, load_partition_book, partition_graph

pytestmark = pytest.mark.once

ROLES = ("part_graph", "node_feats", "edge_feats")
HALVES = [0] * 8 + [1] * 8


def write(folder, shift=0.0, parts=2, name="g", graph=None, **options):
    graph = graph or grid(4)
    graph.ndata["x"] = torch.arange(16.0) + shift
    partition_graph(graph, name, parts, folder, **{"assignment": HALVES} | options)
    return folder / f"{name}.json"


def file_of(config, part, role):
    return config.parent / json.loads(config.read_text())[f"part-{part}"][role]


def edit(config, **changes):
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.fixture
def config(tmp_path):
    return write(tmp_path / "parts")


def test_the_same_split_gives_the_same_bytes_on_any_number_of_threads(tmp_path):
    before = torch.get_num_threads()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            write(tmp_path / str(threads), assignment=None, num_hops=2)
    finally:
        torch.set_num_threads(before)
    assert contents(tmp_path / "1") == contents(tmp_path / "3")


def test_any_difference_makes_another_run(tmp_path):
    src, dst = grid(4).edges()
    weighted = grid(4)
    weighted.edata["w"] = torch.ones(len(src))
    variants = [
        {},
        {"shift": 1.0},
        {"num_hops": 2},
        {"parts": 3},
        {"assignment": HALVES[::-1]},
        {"graph": weighted},
        {"graph": tg.Graph.from_coo(src.flip(0), dst.flip(0))},
        {"graph": tg.Graph.from_coo(src.where(src != 0, 1), dst)},
    ]
    runs = {json.loads(write(tmp_path, **options).read_text())["run"] for options in variants}
    assert len(runs) == len(variants)


def test_a_part_loads_alone_from_a_moved_folder(config, tmp_path):
    shutil.rmtree(config.parent / "part0")
    moved = config.parent.rename(tmp_path / "é lsewhere") / config.name
    moved.write_bytes(codecs.BOM_UTF8 + moved.read_bytes().replace(b"\n", b"\r\n"))
    assert sorted(load_partition(str(moved), 1)[1]["_N/x"].tolist()) == list(range(8, 16))
    assert load_partition_book(moved, 0)[0].nid2partid([7, 8]).tolist() == [0, 1]
    with pytest.raises(FileNotFoundError, match="a file of part 0 is missing.*part0"):
        load_partition(moved, 0)


@pytest.mark.parametrize("part", [-1, 2, 10**30])
def test_a_wrong_part_id(config, part):
    with pytest.raises(ValueError, match=f"part_id is {part}, but num_parts is 2; pass 0 to 1"):
        load_partition(config, part)


@pytest.mark.parametrize("role", ROLES)
def test_a_file_that_is_missing_cut_off_or_changed(config, role):
    path = file_of(config, 1, role)
    whole = path.read_bytes()
    changed = whole[:64] + bytes([whole[64] ^ 1]) + whole[65:]
    for damaged in (b"", whole[:40], whole[: len(whole) // 2], whole[:-1], changed):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=path.name):
            load_partition(config, 1)
    path.unlink()
    with pytest.raises(FileNotFoundError, match=f"part 1 is missing.*{path.name}"):
        load_partition(config, 1)


@pytest.mark.parametrize("role", ROLES)
def test_a_file_of_another_run_or_part(config, role, tmp_path):
    shutil.copy(file_of(write(tmp_path / "other", 1.0), 1, role), file_of(config, 1, role))
    with pytest.raises(ValueError, match="is from the run .* are from different runs"):
        load_partition(config, 1)
    shutil.copy(file_of(config, 0, role), file_of(config, 1, role))
    with pytest.raises(ValueError, match=f"holds {role} of part 0, but .* of part 1"):
        load_partition(config, 1)
    tg.save(grid(2), file_of(config, 1, role), overwrite=True)
    with pytest.raises(ValueError, match="is from no partition"):
        load_partition(config, 1)


def test_a_folder_of_another_run(config, tmp_path):
    shutil.copy(write(tmp_path / "other", 1.0), config)
    with pytest.raises(ValueError, match="part1 holds the run .* are from different runs"):
        load_partition(config, 1)


@pytest.mark.parametrize("way", ["../moved", "part0/../../moved", "absolute", "link"])
def test_a_path_that_leaves_the_folder(config, way, tmp_path):
    moved = file_of(config, 0, "node_feats").rename(tmp_path / "moved")
    (config.parent / "link").symlink_to(moved)
    entry = json.loads(config.read_text())["part-0"]
    edit(config, **{"part-0": entry | {"node_feats": str(moved) if way == "absolute" else way}})
    with pytest.raises(ValueError, match="as node_feats of part 0, which leaves its folder"):
        load_partition(config, 0)


def test_graphbolts_pickles_are_refused(config):
    refusal = pytest.raises(ValueError, match="is a pickle.*use_graphbolt=False")
    torch.save({"_N/x": torch.ones(8)}, file_of(config, 0, "node_feats"))
    with refusal:
        load_partition(config, 0)
    file_of(config, 1, "part_graph").unlink()
    torch.save({}, config.parent / "part1/fused_csc_sampling_graph.pt")
    with refusal:
        load_partition(config, 1)
    edit(config, **{"part-1": {"part_graph_graphbolt": "part1/fused_csc_sampling_graph.pt"}})
    with refusal:
        load_partition(config, 1, use_graphbolt=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tiga_version": 2}, "version 2, which this release cannot read"),
        ({"num_parts": "2"}, "num_parts is not an integer"),
        ({"num_parts": 10**12}, "not 1 to 65,536"),
        ({"num_parts": 3}, "a range for each of 3 parts"),
        ({"num_nodes": 17}, "node_map does not rise from 0 to num_nodes, 17"),
        ({"node_map": {"_N": [[0, 8], [9, 16]]}}, r"has \[9, 16\] for the range from 8"),
        ({"node_map": {"_N": [[0, 10**30], [10**30, 16]]}}, "does not rise"),
        ({"node_map": {"_N": [[0, 9], [9, 16]]}}, "does not own the 9 nodes from 0"),
        ({"node_map": {"_N": [[0, 2**60], [2**60, 2**60]]}, "num_nodes": 2**60}, "does not own"),
        ({"node_map": "node_map.npy"}, "does not have ranges for just the types"),
        ({"ntypes": {"_N": 1}}, "does not number its types from 0"),
        ({"etypes": {"buys": 0}}, "'buys' is not 'srctype:relation:dsttype'"),
        ({"part-0": {}}, "part-0 has no path for part_graph"),
        ({"part-0": {"part_graph": "\ud800"}}, "part-0 has no path for part_graph"),
        ({"part-0": None}, "part-0 is not an object"),
    ],
)
def test_a_json_that_is_wrong(config, changes, message):
    edit(config, **changes)
    with pytest.raises(ValueError, match=message):
        load_partition(config, 0)


@pytest.mark.parametrize(
    "text", [b"", b'{"graph_name": "g', b"[" * 9999, b"\x89TIGA", b"[]", b"{}"]
)
def test_another_file_is_neither_loaded_nor_replaced(tmp_path, text):
    (tmp_path / "g.json").write_bytes(text)
    with pytest.raises(ValueError, match="g.json does not describe a partition"):
        load_partition(tmp_path / "g.json", 0)
    with pytest.raises(FileExistsError, match="does not describe a partition.*; remove it"):
        write(tmp_path)
    assert list(contents(tmp_path).values()) == [text]


@pytest.mark.parametrize("folder", ["notes", "notes/parts"])
def test_a_file_in_the_place_of_the_folder_is_refused(tmp_path, folder):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(FileExistsError, match="notes is a file, so the parts cannot go in it"):
        write(tmp_path / folder)


def test_a_new_run_replaces_its_own_name_only_and_open_parts_stay_valid(tmp_path):
    opened = load_partition(write(tmp_path / "a", 1.0, parts=4), 1)[1]
    for folder in (tmp_path / "a", tmp_path / "b"):
        write(folder, name="g.2")
        (folder / "part0/notes.tiga").write_text("mine")
        write(folder)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert load_partition(tmp_path / "a/g.2.json", 0)[4] == "g.2"
    assert sorted(opened["_N/x"].tolist()) == list(range(9, 17))


def stop_at(step, stop, monkeypatch):
    """Stops before one of the six files of two parts, or before the JSON."""
    write_file = _folder.write_file

    def stopping(path, topology, groups, stamp, threads):
        if (stamp["part"], stamp["role"]) == step:
            stop()
        write_file(path, topology, groups, stamp, threads)

    monkeypatch.setattr(_folder, "write_file", stopping)
    monkeypatch.setattr(_core, "replace_file", lambda *_: stop())


STEPS = [(0, "part_graph"), (0, "edge_feats"), (1, "node_feats"), "json"]


@pytest.mark.parametrize("shift", [0.0, 1.0], ids=["the same run", "another run"])
@pytest.mark.parametrize("step", STEPS, ids=str)
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failure_leaves_the_folder_as_it_was(config, error, step, shift, monkeypatch):
    def fail():
        raise error

    before = contents(config.parent)
    stop_at(step, fail, monkeypatch)
    with pytest.raises(error):
        write(config.parent, shift)
    assert contents(config.parent) == before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("step", STEPS[1:], ids=str)
def test_a_killed_run_leaves_the_earlier_one_whole(config, step, monkeypatch):
    before = contents(config.parent)
    if (child := os.fork()) == 0:
        try:
            torch.set_num_threads(1)
            stop_at(step, lambda: os.kill(os.getpid(), signal.SIGKILL), monkeypatch)
            write(config.parent, 1.0)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    assert contents(config.parent).items() > before.items()
    assert sorted(load_partition(config, 0)[1]["_N/x"].tolist()) == list(range(8))
    write(config.parent)
    assert {path for path in contents(config.parent) if path.suffix != ".part"} == set(before)
