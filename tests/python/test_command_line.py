"""The `tiga` command."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import tiga as tg
from tiga._command_line import doctor, main

pytestmark = pytest.mark.once


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("roads.csv").write_text(
        "from,to,km\n$\\Oslo$,Bergen,463\nBergen,Voss,106\nVoss,Bergen,106\n"
    )

    def run_command(line, status=0):
        assert main(line.split()) == status
        out, err = capsys.readouterr()
        return out + err

    return run_command


def test_info_of_a_text_file_and_of_its_conversion(run):
    assert run("info roads.csv").splitlines() == [
        "size        3 nodes, 3 edges",
        "in-degree   least 0, median 1, mean 1.00, most 2; 1 with none",
        "out-degree  least 1, median 1, mean 1.00, most 1; 0 with none",
        r"names       '$\\Oslo$', 'Bergen', 'Voss'",
        "edata       'weight': float64 (3,)",
    ]
    assert run("convert roads.csv roads.tiga --memory 4M") == "roads.tiga: 3 nodes, 3 edges\n"
    assert run("info roads.tiga --verify") == run("info roads.csv")


def test_options_reach_the_reader(run):
    run("convert roads.csv out --columns to,0,km --dtype float32 --delimiter , --header")
    assert tg.load("out").node_names[0] == "Bergen"
    assert "float32" in run("info out")


def test_a_mistake_is_one_line_whose_remedy_is_a_flag(run):
    Path("pairs.txt").write_text("a b\nc d\n")
    assert run("info pairs.txt", 1) == (
        "tiga: pairs.txt, line 1: 'a b' may be a header or an edge; pass --header or --no-header\n"
    )
    assert "2 edges" in run("info pairs.txt --no-header")
    assert run("info absent", 1) == "tiga: absent: No such file or directory\n"
    assert "pairs.txt: File exists; pass --overwrite " in run("convert roads.csv pairs.txt", 1)


def test_draw(run):
    assert run("draw roads.csv") == "roads.png: 3 nodes, 3 edges\n"
    assert Path("roads.png").read_bytes().startswith(b"\x89PNG")
    assert "roads.png exists; pass --overwrite" in run("draw roads.csv", 1)
    tg.save(tg.Graph.from_coo([0, 1], [2, 0], num_src=2), "sides")
    assert "2 sources, 3 destinations" in run("draw sides sides.svg")
    assert "<svg" in Path("sides.svg").read_text()
    tg.save(tg.Graph.from_coo([0], [1000]), "large")
    assert "1,001 nodes, 1 edges, but a picture holds at most 1,000" in run("draw large", 1)


def test_draw_names_its_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert 'pip install "tiga[draw]"' in run("draw roads.csv", 1)


def test_doctor(run, monkeypatch):
    report = run("doctor")
    assert f"cache       {os.environ['TIGA_CACHE_DIR']}" in report
    assert "self-test   cpu passed" in report
    monkeypatch.setattr(doctor._Attention, "reference", lambda _, graph, ndata: ndata["x"])
    assert "self-test   cpu FAILED: AssertionError" in run("doctor", 1)


def test_doctor_lists_and_tests_each_gpu(run, monkeypatch):
    card, tested = SimpleNamespace(name="A card", major=9, minor=0, total_memory=80 << 30), []
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(doctor, "_self_test", tested.append)
    report = run("doctor")
    assert "cuda        13.0 in PyTorch; GPUs found: 2" in report
    assert "cuda:1      A card, sm_90, 80 GiB" in report
    assert tested == ["cpu", "cuda:0", "cuda:1"]


def test_ctrl_c_stops_a_conversion_and_leaves_nothing(tmp_path):
    os.mkfifo(pipe := tmp_path / "edges")
    command = [sys.executable, "-m", "tiga", "convert", pipe, tmp_path / "out"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        with pipe.open("w") as edges:
            edges.write("0 1\n" * 500_000)
            edges.flush()
            process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == "tiga: interrupted\n"
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == [pipe]


def test_partition_reports_the_balance_the_cut_and_the_halos(run):
    cliques = [(a, b) for low in (0, 5) for a in range(low, low + 5) for b in range(low, a)]
    Path("two.txt").write_text("".join(f"{a} {b}\n" for a, b in [*cliques, (0, 5), (6, 1)]))
    assert run("partition two.txt out --parts 2").splitlines() == [
        "out/two.json: 10 nodes, 22 edges",
        "part  nodes  edges  halo nodes  halo sources  halo edges",
        "   0      5     11           2             1           1",
        "   1      5     11           2             1           1",
        "balance     nodes 100.0% to 100.0%, edges 100.0% to 100.0% of the mean",
        "edge cut    2 directed edges, 9.09% of all",
        "halo        4 nodes in all, at most 2 in a part",
    ]
    assert "out/two.json exists; pass --overwrite" in run("partition two.txt out --parts 3", 1)
    again = "partition two.txt out --parts 3 --overwrite --method random --hops 2"
    assert run(again) == run(again) != run(again + " --seed 1")


def test_partition_balances_a_stored_field_and_names_mistakes(run):
    graph = tg.Graph.from_coo(range(15), range(1, 16))
    graph.ndata["train"] = torch.arange(16) < 4
    graph.ndata["x"] = torch.arange(16.0)
    tg.save(graph, "path.tiga")
    run("partition path.tiga out --parts 2 --name p --balance-by train --balance-edges")
    assert tg.distributed.load_partition("out/p.json", 0)[1]["_N/train"].sum() == 2
    line = "partition path.tiga out --parts"
    assert "no node field 'y'; it has ['train', 'x']" in run(f"{line} 2 --balance-by y", 1)
    assert "--parts is 0; pass 1 to" in run(f"{line} 0", 1)
    assert "--seed is -1" in run(f"{line} 2 --seed -1", 1)
    assert "of --balance-by has dtype torch.float32" in run(f"{line} 2 --balance-by x", 1)
    report = run("partition roads.csv out --parts 3 --balance-edges")
    assert "\ntiga: the parts could not be balanced" in report
    stored, x = Path("path.tiga").read_bytes(), graph.ndata["x"].numpy()
    Path("path.tiga").write_bytes(stored.replace(x.tobytes(), (x + 1).tobytes()))
    assert "fails its checksum" in run(f"{line} 2", 1)
