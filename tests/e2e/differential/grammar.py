"""Templates for commands, such as "SET key value [NX|XX] [EX seconds]".

    word      a lower-case word is a term; any other is sent as it stands
    'text'    sent as it stands, whatever it holds
    (a|b c)   one of the alternatives
    [a|b c]   the same, or nothing
    {a|b c}   the same, one to four times
"""

import functools
import re

TOKEN = re.compile(r"'[^']*'|[][(){}|]|[^][(){}|\s]+")
TERM = re.compile(r"[a-z][a-z_0-9]*")
# By opening bracket: the closing one, and the fewest and most repetitions.
GROUPS = {"(": (")", 1, 1), "[": ("]", 0, 1), "{": ("}", 1, 4)}


def _parse_alternatives(tokens, closer):
    alternatives = [[]]
    for token in tokens:
        if token == closer:
            return alternatives
        if token == "|":
            alternatives.append([])
        elif token in GROUPS:
            inner_closer, fewest, most = GROUPS[token]
            alternatives[-1].append((_parse_alternatives(tokens, inner_closer), fewest, most))
        else:
            alternatives[-1].append(token)
    assert closer is None, f"a template lacks a {closer}"
    return alternatives


@functools.cache
def _parse(template):
    return _parse_alternatives(iter(TOKEN.findall(template)), None)


def _expand(alternatives, rng, term):
    for item in rng.choice(alternatives):
        if isinstance(item, tuple):
            inner, fewest, most = item
            for _ in range(rng.randint(fewest, most)):
                yield from _expand(inner, rng, term)
        elif TERM.fullmatch(item):
            value = term(item)
            yield from value if isinstance(value, list) else [value]
        else:
            yield item[1:-1] if item.startswith("'") else item


def expand(template, rng, term):
    """One random reading of the template. term(name) gives an argument or a list of them."""
    return list(_expand(_parse(template), rng, term))
