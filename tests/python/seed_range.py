"""TIGA_TEST_SEEDS says how many seeds a random test tries, and TIGA_TEST_FIRST_SEED the first."""

import os


def seeds(count):
    """`count` of them from 0, unless the environment says otherwise."""
    first = int(os.environ.get("TIGA_TEST_FIRST_SEED", "0"))
    return range(first, first + int(os.environ.get("TIGA_TEST_SEEDS", count)))
