"""Compares Shrike with a real Redis on random commands. docs/testing.md explains its use."""

from .family import Family, huge_sample, integer, wrapping_cursor
from .replies import near, scanned, shape, unordered, unordered_pairs

__all__ = ["Family", "huge_sample", "integer", "near", "scanned", "shape", "unordered",
           "unordered_pairs", "wrapping_cursor"]
