"""Amounts of memory as users write them."""

import re

_SIZE = re.compile(r"\s*(\d{1,19}(?:\.\d+)?)\s*(?:([kmgt])(i?b)?|b)?\s*", re.IGNORECASE)
_MOST = 1 << 62


def as_bytes(name: str, size: int | str) -> int:
    """A count of bytes, or text such as "2GiB". "GB" is decimal; "GiB" and "G" are binary."""
    if isinstance(size, bool) or not isinstance(size, int | str):
        raise TypeError(f"{name} is {size!r}; pass a number of bytes, or text such as '2GiB'")
    if isinstance(size, int):
        return min(size, _MOST)
    if not (match := _SIZE.fullmatch(size)):
        raise ValueError(f"{name} is {size!r}; pass a size such as '512MiB' or '2GiB'")
    number, prefix, unit = (part.lower() for part in match.groups(""))
    power = "kmgt".index(prefix) + 1 if prefix else 0
    return min(int(float(number) * (1000 if unit == "b" else 1024) ** power), _MOST)
