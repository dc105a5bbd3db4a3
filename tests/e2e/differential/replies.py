"""Strict comparison of replies, and normalisers for those that may rightly differ.

A normaliser takes a reply and the command's arguments, and returns what is to be compared.
It is never given an error.
"""

import dataclasses


@dataclasses.dataclass
class Near:
    value: int
    tolerance: int


def same(ours, theirs):
    if type(ours) is not type(theirs):
        return False
    if isinstance(ours, Near):
        return abs(ours.value - theirs.value) <= ours.tolerance
    if isinstance(ours, dict):
        return same(list(ours.items()), list(theirs.items()))
    if isinstance(ours, (list, tuple)):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    return ours == theirs


def unordered(reply, _words=None):
    """For an array, set or map in any order."""
    if isinstance(reply, dict):
        return dict(sorted(reply.items(), key=repr))
    return type(reply)(sorted(reply, key=repr)) if isinstance(reply, list) else reply


def unordered_pairs(reply, _words=None):
    """For pairs in any order: a map, an array of pairs, or a flat array."""
    if isinstance(reply, list) and reply and not isinstance(reply[0], list):
        reply = [tuple(reply[i:i + 2]) for i in range(0, len(reply), 2)]
    return unordered(reply)


def shape(reply, _words=None):
    """For random replies: keeps only types and the lengths of collections."""
    if isinstance(reply, dict):
        return {key: shape(value) for key, value in reply.items()}
    return type(reply)(map(shape, reply)) if isinstance(reply, list) else type(reply).__name__


def near(tolerance):
    """For times: positive integers, at any depth, may differ by this much."""
    def normalise(reply, _words=None):
        if isinstance(reply, dict):
            return {key: normalise(value) for key, value in reply.items()}
        if isinstance(reply, list):
            return type(reply)(map(normalise, reply))
        return Near(reply, tolerance) if type(reply) is int and reply > 0 else reply
    return normalise


def scanned(normaliser):
    """For a scan whose COUNT covers the whole value, unless the command was damaged."""
    def normalise(reply, words):
        whole = words[2] == b"0" and words[-2:] == [b"COUNT", b"100000"]
        return [reply[0], normaliser(reply[1])] if whole else len(reply)
    return normalise
