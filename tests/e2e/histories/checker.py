"""Searches for one order of all operations that explains every reply.

The order must keep each client's own, pipelined or not, and must put an operation before any that
was sent after its reply had arrived. This is Wing and Gong's search, with Lowe's memory of the
places already tried.
"""

import collections

from .model import State, apply, only_reads

Operation = collections.namedtuple("Operation", "command reply sent answered")


class NotLinearizable(AssertionError):
    pass


def _candidates(history, positions):
    """The operations that may come next, with their clients, the earliest answered last."""
    heads = [(client, operations[at])
             for client, (operations, at) in enumerate(zip(history, positions))
             if at < len(operations)]
    heads.sort(key=lambda head: -head[1].answered)
    return [head for head in heads if head[1].sent <= heads[-1][1].answered]


def _successors(history, positions, state):
    found = []
    for client, operation in _candidates(history, positions):
        reply, after = apply(state, client, operation.command)
        if reply == operation.reply:
            place = (*positions[:client], positions[client] + 1, *positions[client + 1:]), after
            # A read that fits now can be moved here from wherever else it fits.
            if only_reads(operation.command):
                return [place]
            found.append(place)
    return found


def _describe(history, positions, state):
    lines = [f"no order explains more than {sum(positions)} operations. One that goes so far "
             f"leaves {dict(state.values)}, and then:"]
    for client, operation in _candidates(history, positions):
        lines += [f"client {client}: {operation.command!s:.400}", f"  got {operation.reply}",
                  f"  not {apply(state, client, operation.command)[0]}"]
    return "\n".join(lines)


def check(history):
    """Takes a list of operations for each client, on an empty node. Returns the places tried."""
    end = tuple(map(len, history))
    furthest = (0,) * len(history), State()
    stack, tried = [furthest], set()
    while stack:
        if (place := stack.pop()) in tried:
            continue
        tried.add(place)
        if place[0] == end:
            return len(tried)
        furthest = max(furthest, place, key=lambda each: sum(each[0]))
        stack += _successors(history, *place)
    raise NotLinearizable(_describe(history, *furthest))
