"""A small client that keeps the type of every reply.

Simple strings are str, bulk strings bytes, nulls None, arrays lists and maps dicts.
The other types have a class each. Errors are returned, not raised.
"""

import collections
import socket


class Tagged:
    """Equal only to values of the same class."""

    def __eq__(self, other):
        return type(self) is type(other) and super().__eq__(other)

    def __ne__(self, other):
        return not self == other

    def __hash__(self):
        return super().__hash__()

    def __repr__(self):
        return f"{type(self).__name__}({super().__repr__()})"


class Error(Tagged, str):
    pass


class Double(Tagged, str):
    """The text as it was sent; float() gives the value."""


class BigNumber(Tagged, str):
    pass


class Verbatim(Tagged, bytes):
    """Includes the format, as in b"txt:..."."""


class Set(Tagged, list):
    pass


class Push(Tagged, list):
    pass


class NullArray(Tagged, tuple):
    pass


NULL_ARRAY = NullArray()


def to_bytes(argument):
    return argument if isinstance(argument, bytes) else str(argument).encode()


def arguments(command):
    """A command is a list of arguments, or one string of them separated by spaces."""
    return [to_bytes(word) for word in (command.split() if isinstance(command, str) else command)]


def encode(command):
    words = arguments(command)
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(w), w) for w in words)


def as_dict(reply):
    """A map reply of either protocol version."""
    return reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2]))


class Client:
    def __init__(self, connected_socket):
        self.socket = connected_socket
        self.pushes = collections.deque()
        self._input = connected_socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def __call__(self, *words):
        """Runs client("SET", "key", 1) or client("SET key 1"), and returns the reply."""
        self.send(*words)
        return self.reply()

    def send(self, *words):
        self.send_raw(encode(words[0] if len(words) == 1 and isinstance(words[0], str) else words))

    def send_raw(self, data):
        self.socket.sendall(data)

    def pipeline(self, commands):
        commands = list(commands)
        self.send_raw(b"".join(map(encode, commands)))
        return [self.reply() for _ in commands]

    def reply(self):
        """The next reply; pushes that come before it are kept."""
        while isinstance(frame := self.read(), Push):
            self.pushes.append(frame)
        return frame

    def push(self):
        """The oldest push that was kept, or else the next frame (an array, in RESP2)."""
        return self.pushes.popleft() if self.pushes else self.read()

    def info(self, *sections):
        """The fields of INFO, as text."""
        lines = self("INFO", *sections).decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line and "# " not in line[:6])

    def read_until_closed(self):
        received = b""
        try:
            while chunk := self._input.read1():
                received += chunk
        except ConnectionResetError:
            pass
        return received

    def hang_up(self):
        """Returns once the server has closed its end too."""
        self.socket.shutdown(socket.SHUT_WR)
        self.read_until_closed()

    def close(self):
        self._input.close()
        self.socket.close()

    def read(self):
        """The next frame of any type."""
        line = self._input.readline()
        if not line:
            raise ConnectionError("the server closed the connection")
        assert line.endswith(b"\r\n"), line
        kind, text = chr(line[0]), line[1:-2].decode("latin-1")
        if kind in LINE_TYPES:
            return LINE_TYPES[kind](text)
        if kind in "$*" and text == "-1":
            return None if kind == "$" else NULL_ARRAY
        if kind in "$=":
            return self._read_string(int(text), bytes if kind == "$" else Verbatim)
        if kind == "%":
            return self._read_map(int(text))
        assert kind in LIST_TYPES, line
        return LIST_TYPES[kind](self.read() for _ in range(int(text)))

    def _read_string(self, length, string_type):
        data = self._input.read(length)
        assert len(data) == length and self._input.read(2) == b"\r\n", "a string was cut short"
        return string_type(data)

    def _read_map(self, size):
        pairs = [(self.read(), self.read()) for _ in range(size)]
        result = {tuple(key) if isinstance(key, list) else key: value for key, value in pairs}
        assert len(result) == size, f"a map repeats a key: {pairs}"
        return result


LINE_TYPES = {"+": str, "-": Error, ":": int, ",": Double, "(": BigNumber,
              "#": {"t": True, "f": False}.__getitem__, "_": {"": None}.__getitem__}
LIST_TYPES = {"*": list, "~": Set, ">": Push}
