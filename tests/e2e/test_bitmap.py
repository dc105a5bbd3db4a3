"""Bitmap commands, checked against Python's integers on values long enough for the SIMD paths."""

import random

from resp import Error

SIZES = [1, 7, 63, 64, 65, 1000, 20_001]


def as_text(data):
    return f"{int.from_bytes(data):0{len(data) * 8}b}"


def test_bitcount_of_any_range(client):
    rng = random.Random(1)
    for size in SIZES:
        bits = as_text(data := rng.randbytes(size))
        client("SET", "k", data)
        ranges = [sorted(rng.choices(range(size * 8), k=2)) for _ in range(20)]
        assert client("BITCOUNT k") == bits.count("1")
        assert client.pipeline(["BITCOUNT", "k", *ends, "BIT"] for ends in ranges) == \
            [bits.count("1", first, last + 1) for first, last in ranges]


def test_bitpos_finds_a_lone_bit_anywhere(client):
    for bit, filler in [(1, b"\0"), (0, b"\xff")]:
        client("SET", "k", filler * 200)
        positions = range(1, 1600, 7)
        replies = client.pipeline(command for at in positions for command in (
            f"SETBIT k {at} {bit}", f"BITPOS k {bit}", f"BITPOS k {bit} 0 {at - 1} BIT",
            f"SETBIT k {at} {1 - bit}"))
        assert replies == [reply for at in positions for reply in (1 - bit, at, -1, bit)]


def test_bitop_on_sources_of_different_lengths(client):
    rng = random.Random(2)
    for _ in range(10):
        sources = [rng.randbytes(size) for size in rng.choices(SIZES, k=3)]
        size = max(map(len, sources))
        a, b, c = (int.from_bytes(source.ljust(size, b"\0")) for source in sources)
        client.pipeline(["SET", key, source] for key, source in zip("abc", sources))
        for operator, result in {"AND": a & b & c, "OR": a | b | c, "XOR": a ^ b ^ c,
                                 "DIFF": a & ~(b | c), "DIFF1": ~a & (b | c), "ANDOR": a & (b | c),
                                 "ONE": (a ^ b ^ c) & ~(a & b & c)}.items():
            assert client.pipeline([f"BITOP {operator} result a b c", "GET result"]) == \
                [size, result.to_bytes(size)], operator
        for operator in "AND", "OR", "XOR", "ONE":
            assert client.pipeline([f"BITOP {operator} result a", "GET result"])[1] == sources[0]
        once = (a ^ b ^ c) & ~(a & b & c)
        assert client.pipeline(["BITOP ONE result a b c b", "GET result"])[1] == \
            (once & ~b).to_bytes(size)
        assert client.pipeline(["BITOP NOT a a", "GET a"])[1] == bytes(~n & 255 for n in sources[0])


def test_bitfield_overflows_as_asked(client):
    assert client("BITFIELD k SET i8 3 120 INCRBY i8 3 10 OVERFLOW SAT INCRBY i8 3 -100 "
                  "OVERFLOW FAIL INCRBY i8 3 -1 GET u8 3") == [0, -126, -128, None, 128]
    assert client(f"BITFIELD k OVERFLOW SAT SET i8 64 {-2**63} GET i8 64") == [0, -128]


def test_bad_bitfield_operation_cancels_the_ones_before_it(client):
    assert isinstance(client("BITFIELD k SET u8 0 1 SET u64 0 1"), Error)
    assert client("EXISTS k") == 0
