"""The meaning of each torch operation that compiles, one family a module.

Rules follow torch to the letter, including which side of a kink or a tie gets the gradient.
"""

from tiga._trace.rules import (
    activations,
    arithmetic,
    cells,
    creation,
    elementary,
    indexing,
    joining,
    logic,
    norms,
    products,
    random,
    reductions,
    tables,
    views,
)

__all__ = [
    "activations",
    "arithmetic",
    "cells",
    "creation",
    "elementary",
    "indexing",
    "joining",
    "logic",
    "norms",
    "products",
    "random",
    "reductions",
    "tables",
    "views",
]
