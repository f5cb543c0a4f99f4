"""`python_fuzzer.py TARGET [libFuzzer's arguments]` runs a target that is written in Python."""

import random
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import torch

# Coverage is that of the parsers alone.
with atheris.instrument_imports(include=["tiga._files", "tiga.distributed", "tiga._graphs.names"]):
    import binary_targets
    import text_targets

_TARGETS = {
    "edge_list": (text_targets.edge_list, None),
    "matrix_market": (text_targets.matrix_market, None),
    "metis": (text_targets.metis, None),
    "load": (binary_targets.load, binary_targets.mutate_stored),
    "partition": (binary_targets.partition, binary_targets.mutate_partition),
}


def main():
    target, mutate = _TARGETS[sys.argv[1]]

    def mutator(data, most, seed):
        changed = mutate(data, random.Random(seed), atheris.Mutate)
        return changed if len(changed) <= most else data

    torch.set_num_threads(1)
    warnings.simplefilter("error", RuntimeWarning)  # NumPy's only sign of an overflow
    with tempfile.TemporaryDirectory() as folder:
        custom = {"custom_mutator": mutator} if mutate else {}

        def run(data):
            target(data, Path(folder))

        atheris.Setup([sys.argv[0], *sys.argv[2:]], run, **custom)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
