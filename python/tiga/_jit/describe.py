"""Finds the operation that a torch call is, and remembers it for calls of the same form."""

import functools
from collections.abc import Hashable

import torch

from tiga._host import devices
from tiga._jit import maths, probe
from tiga._jit.call import Form
from tiga._jit.operation import Operation
from tiga._jit.symbol import Layout
from tiga._trace.autocast import type_settings

# Each call with its sizes, of which a model has some hundreds.
_MOST_KEPT = 8192
_OF_THE_DATA = ("DynamicOutputShapeException", "DataDependentOutputException")


def settings_for(where: torch.device) -> Hashable:
    """What a call's meaning depends on, beyond its arguments."""
    device = devices._known.get(where)
    return type_settings(), torch.is_grad_enabled(), device, device and device.allows_tf32()


def describe(
    form: Form, layouts: tuple[Layout, ...], counts: frozenset[int] | None
) -> Operation | str:
    """The operation, or why the call must be made to find out what it does.

    `counts` are as in `maths.describe`. Without them the operation is opaque.
    """
    settings = settings_for(layouts[0].device if layouts else devices.CPU)
    try:
        hash(form)
    except TypeError:
        return "it takes an object that may change before it runs"
    found = None if counts is None else _as_maths(form, layouts, counts, settings)
    return found or _as_opaque(form, layouts, settings)


@functools.lru_cache(maxsize=_MOST_KEPT)
def _as_maths(
    form: Form, layouts: tuple[Layout, ...], counts: frozenset[int], _: Hashable
) -> Operation | None:
    return maths.describe(form, layouts, counts)


@functools.lru_cache(maxsize=_MOST_KEPT)
def _as_opaque(form: Form, layouts: tuple[Layout, ...], _: Hashable) -> Operation | str:
    try:
        return probe.opaque(form, layouts)
    except Exception as error:
        return (
            "what it returns depends on the data"
            if type(error).__name__ in _OF_THE_DATA
            else str(error)
        )
