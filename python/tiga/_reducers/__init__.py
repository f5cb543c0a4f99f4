"""Reducers. Each says how it enters a program, and what it means in plain torch."""
