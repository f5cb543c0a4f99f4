"""Kernels inside `torch.compile`. Only code that Dynamo is tracing imports this, which is slow.

Dynamo traces the user's methods on examples (`outline`), and so finds their weights and guards
all that they read. A back end then runs that record through Tiga's own tracer (`replay`), and is
left with one operator for each program, forward or backward (`operators`).
"""
