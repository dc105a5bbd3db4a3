"""Compares Shrike with a real Redis on random commands. docs/testing.md explains its use."""

from .family import Family, integer
from .replies import all_of, near, shape, unordered, unordered_pairs

__all__ = ["Family", "all_of", "integer", "near", "shape", "unordered", "unordered_pairs"]
