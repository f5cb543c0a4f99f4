"""The examples, run as a user runs them, and judged by what they print."""

import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest

pytestmark = pytest.mark.once

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(example, *arguments, launcher=()):
    command = [sys.executable, *launcher, EXAMPLES / example, *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def number_after(label, output):
    return float(re.search(rf"^{label} +([-+.e\d]+)", output, re.MULTILINE)[1])


def data_file(name):
    folder = os.environ.get("TIGA_TEST_DATA")
    if not folder:
        pytest.skip(f"TIGA_TEST_DATA does not name a folder with {name}")
    return Path(folder) / name


def test_first_program():
    assert run("first_program.py").splitlines()[:4] == [
        "result: [11.1, 8.2, 17.3]",
        "dT: [7.0, 10.0, 3.0]",
        "dc: [1.0, 3.0, 2.0, 1.0, 2.0]",
        "db: [1.0, 1.0, 1.0]",
    ]


def test_plate_is_recovered_as_well_as_by_plain_pytorch(tmp_path):
    picture = tmp_path / "new folder" / "plate.png"
    output = run("plate.py", "--side=48", "--experiments=8", f"--output={picture}")
    percent_error = number_after("Tiga", output)
    assert percent_error < 3
    assert percent_error == pytest.approx(number_after("PyTorch", output), abs=0.2)
    assert str(picture) in output
    assert matplotlib.image.imread(picture)[..., :3].std() > 0.1


def test_the_wave_keeps_its_energy(tmp_path):
    picture = tmp_path / "wave.png"
    assert (
        number_after("energy drift:", run("wave_lens.py", "--side=96", f"--output={picture}"))
        < 1e-4
    )
    assert matplotlib.image.imread(picture)[..., :3].std() > 0.05


def test_gcn_reaches_80_percent_on_cora():
    assert number_after("test accuracy:", run("gcn_cora.py", data_file("cora.npz"))) >= 80


def test_graphsage_on_two_ranks_has_the_losses_of_one_process():
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    launcher = [*torchrun, "--nproc-per-node=2"]
    output = run("sage_cora_distributed.py", data_file("cora.npz"), launcher=launcher)
    assert number_after("largest difference in loss:", output) < 1e-4
    assert number_after("test accuracy:", output) >= 70


def test_pagerank_of_slashdot_agrees_with_scipy():
    output = run("pagerank.py", data_file("soc-Slashdot0902.txt.gz"))
    assert output.startswith("82,168 nodes, 948,464 edges")
    assert number_after("summed difference from SciPy:", output) < 1e-9


def test_pagerank_without_a_file_says_that_its_graph_is_generated():
    output = run("pagerank.py")
    assert "the graph is generated" in output
    assert number_after("summed difference from SciPy:", output) < 1e-9


def test_gat_reaches_81_percent_on_cora_with_one_seed():
    output = run("gat_cora.py", data_file("cora.npz"), "--seeds=0")
    assert number_after("mean test accuracy:", output) >= 81


def test_gin_reaches_80_percent_on_mutag_in_half_the_epochs():
    output = run("gin_mutag.py", data_file("MUTAG"), "--epochs=25", "--workers=1")
    assert number_after("best mean accuracy:", output) >= 80


def test_pna_takes_one_pass_and_beats_a_mean():
    output = run("pna.py")
    assert number_after("passes over the edges:", output) == 1
    four, mean = (number_after(f".*{name}:", output) for name in ("reducers", "alone"))
    assert four < mean / 20


def test_meshgraphnet_agrees_with_pytorch():
    output = run("meshgraphnet.py")
    for name in ("node states", "edge states", "gradients"):
        assert number_after(f"{name} differ from PyTorch's by", output) < 1e-5


def test_shortest_paths_agree_with_scipy():
    output = run("shortest_paths.py")
    assert 4000 < number_after("towns in reach:", output) < 5000
    assert number_after("distances unlike SciPy's:", output) == 0
    assert number_after("predecessors unlike SciPy's:", output) == 0


def test_the_gradient_of_a_laplace_solve_on_4elt_agrees_with_finite_differences():
    output = run("laplace.py", data_file("4elt.graph"))
    assert output.startswith("15,606 nodes, of which 157 are fixed")
    assert number_after("gradient differs from finite differences by", output) < 1e-5


def test_a_rollout_of_1000_steps_recovers_its_stiffness():
    output = run("rollout.py")
    assert number_after("gradient differs from the unrolled loop's by", output) < 1e-9
    assert number_after("recovered stiffness:", output) == pytest.approx(1.5, abs=1e-3)


def pictured(example, folder, *arguments):
    picture = folder / "picture.png"
    output = run(example, *arguments, f"--output={picture}")
    assert matplotlib.image.imread(picture)[..., :3].std() > 0.1
    return output


def test_lennard_jones_conserves_energy_as_a_small_crystal_melts(tmp_path):
    output = pictured("lennard_jones.py", tmp_path, "--cells=3", "--steps=1000")
    assert number_after("largest drift of the energy:", output) < 0.1


def test_schnet_learns_forces_to_a_tenth_in_a_short_run(tmp_path):
    output = pictured("schnet.py", tmp_path, data_file("points/aSi_N64.xyz"), "--steps=280")
    assert number_after("force error:", output) < 10


def test_edge_conv_takes_a_third_of_the_noise_off_the_bunny_in_a_short_run(tmp_path):
    points, bunny = np.load(data_file("points/bunny_vertices.npy")), tmp_path / "rear.npy"
    np.save(bunny, points[points[:, 0].argsort()[-7000:]])
    output = pictured("denoise_bunny.py", tmp_path, bunny, "--steps=40")
    assert number_after("denoised:", output) < 2 / 3 * number_after("noisy:", output)
