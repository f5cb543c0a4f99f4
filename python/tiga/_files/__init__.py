"""Stored graphs, and the text formats that graphs arrive in."""
