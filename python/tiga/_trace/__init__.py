"""Turns the torch calls of `edge()` and `node()` into a program.

`value` holds what the user's code sees, and hands each call to its entry in `table`. The entries,
in `rules`, state torch's meaning in terms of `expr`. `call` traces one whole kernel call, and
`purity` says when that can be skipped.
"""
