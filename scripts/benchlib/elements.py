"""The shrike-bench flags that build collections of a given type and size."""

from .clients import command_flags

# The command, and its arguments for one element.
KINDS = {
    "hash": ("HSET", "{element} __value__"),
    "list": ("RPUSH", "__value__"),
    "set": ("SADD", "{element}"),
    "zset": ("ZADD", "__random:1000__ {element}"),
    "stream": ("XADD", "* field __value__"),
}
ELEMENTS_IN_FLIGHT = 256


def any_element(size: int) -> str:
    return f"member:__random:{size}__"


def load_flags(kind: str, size: int) -> tuple[str, ...]:
    """Each key of a fill gets `size` elements."""
    command, arguments = KINDS[kind]
    parts = [arguments.format(element=f"member:{number:0{len(str(size - 1))}}")
             for number in range(size)]
    lines = [f"{command} __key__ {part}"
             for part in (parts if kind == "stream" else [" ".join(parts)])]
    return ("--connections=1", f"--depth={max(ELEMENTS_IN_FLIGHT // size, 1)}",
            *command_flags(*lines))


def large_load_flags(kind: str) -> tuple[str, ...]:
    """Each key of a fill becomes an element of the collection `large`."""
    command, arguments = KINDS[kind]
    return command_flags(f"{command} large {arguments.format(element='__key__')}")
