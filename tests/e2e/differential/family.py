"""What a module in families/ declares."""

import dataclasses
import functools
import importlib
import pkgutil
import re

import families


@dataclasses.dataclass
class Family:
    # Templates (see grammar.py), or functions from a Generator to a list of arguments.
    # List one several times to make it more frequent.
    commands: list
    # Words for the templates: a list to choose from, or a function of the Generator.
    terms: dict = dataclasses.field(default_factory=dict)
    # By command name ("TTL", or "OBJECT FREQ"): a normaliser from replies.py, or one like them.
    normalise: dict = dataclasses.field(default_factory=dict)
    # By command name: a function that is true for arguments (bytes) that must not be sent.
    reject: dict = dataclasses.field(default_factory=dict)
    # For a family with a data type: what TYPE calls it, a template that creates a key of it,
    # and commands that read all of `key`.
    type: str = ""
    create: str = ""
    inspect: tuple = ()


@functools.cache
def all_families():
    names = sorted(module.name for module in pkgutil.iter_modules(families.__path__))
    return {name: importlib.import_module(f"families.{name}").FAMILY for name in names}


@functools.cache
def _merged(table):
    return {name.encode(): rule for family in all_families().values()
            for name, rule in getattr(family, table).items()}


def rule_for(table, words):
    """The entry for this command in any family's `normalise` or `reject`, or None."""
    rules = _merged(table)
    return rules.get(b" ".join(words[:2]).upper()) or rules.get(words[0].upper())


def integer(words, index):
    """The argument as a number; 0 when it is missing or is not one."""
    return int(words[index]) if index < len(words) and re.fullmatch(rb"-?\d+", words[index]) else 0


def wrapping_cursor(words):
    """Redis reads a cursor below the 64-bit range as a positive one."""
    return integer(words, 2) < -2**63


def huge_sample(words):
    """A negative count asks for that many members, however few there are."""
    return -2**63 < integer(words, 2) < -1000
