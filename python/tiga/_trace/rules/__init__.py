"""The meaning of each torch operation that compiles, one family a module.

Rules follow torch to the letter, including which side of a kink or a tie gets the gradient.
"""

from tiga._trace.rules import (
    activations,
    arithmetic,
    creation,
    elementary,
    indexing,
    joining,
    logic,
    norms,
    products,
    reductions,
    views,
)

__all__ = [
    "activations",
    "arithmetic",
    "creation",
    "elementary",
    "indexing",
    "joining",
    "logic",
    "norms",
    "products",
    "reductions",
    "views",
]
