"""Whole functions as one computation graph.

A `Capture` sees every torch call of a function, describes each as an `Operation`, and writes it on
a `Tape`. The core schedules and fuses the tape's graph, and a `Routine` runs the steps. Branches,
loops and solvers are operations whose bodies are routines.
"""
