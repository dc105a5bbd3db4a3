"""What a script can reach, and that bad input gets an error and harms nothing."""

import pytest

from resp import Error
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-1")

# Follows every field and metatable, from the globals and from a value of each type.
WALK = """
    local names, seen = {}, {}
    local function visit(path, value)
        if type(value) ~= 'table' then
            assert(type(value) == 'string' or not getmetatable(value), path)
            names[#names + 1] = path
        elseif not seen[value] then
            seen[value] = true
            if pcall(rawset, value, 'x', 1) or pcall(function() value.x = 1 end) then
                names[#names + 1] = path .. ' is writable'
            end
            for key, field in pairs(value) do
                if key ~= 'x' then visit(path .. '.' .. key, field) end
            end
            if getmetatable(value) then visit(path .. ' metatable', getmetatable(value)) end
        end
    end
    assert(server == redis)
    visit('.redis', redis)
    visit('', _G)
    visit('text', getmetatable(''))
    for _, value in pairs({0, true, type, coroutine.create(visit)}) do
        assert(not getmetatable(value))
    end
    assert(not getmetatable(nil))
    return names"""

STRING = "byte char find format gfind gmatch gsub len lower match rep reverse sub upper"
REACHABLE = {
    "": "_VERSION assert collectgarbage error gcinfo getmetatable ipairs load loadstring next "
        "pairs pcall rawequal rawget rawset select setmetatable tonumber tostring type unpack "
        "xpcall",
    ".bit": "arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex",
    ".cjson": "_NAME _VERSION decode decode_invalid_numbers decode_max_depth encode "
              "encode_invalid_numbers encode_keep_buffer encode_max_depth encode_number_precision "
              "encode_sparse_array new null",
    ".cmsgpack": "pack unpack unpack_limit unpack_one",
    ".coroutine": "create resume running status wrap yield",
    ".math": "abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 "
             "max min mod modf pi pow rad random randomseed sin sinh sqrt tan tanh",
    ".os": "clock",
    ".redis": "LOG_DEBUG LOG_NOTICE LOG_VERBOSE LOG_WARNING REDIS_VERSION REDIS_VERSION_NUM "
              "REPL_ALL REPL_AOF REPL_NONE REPL_REPLICA REPL_SLAVE acl_check_cmd call error_reply "
              "log pcall set_repl setresp sha1hex status_reply",
    ".string": STRING,
    ".struct": "pack size unpack",
    ".table": "concat foreach foreachi getn insert maxn remove setn sort",
    "text.__index": STRING,
}
NAMES = {f"{table}.{name}" for table, names in REACHABLE.items() for name in names.split()}


def load_function(client, body, before=""):
    source = f"#!lua name=f\n{before} redis.register_function('f', function() {body} end)"
    return client("FUNCTION", "LOAD", "REPLACE", source)


def test_a_script_reaches_only_the_listed_names(client):
    assert {name.decode() for name in client("EVAL", WALK, 0)} == NAMES | {
        ".redis.breakpoint", ".redis.debug", ".redis.replicate_commands",
        ".KEYS is writable", ".ARGV is writable"}


def test_a_function_reaches_only_the_listed_names(client):
    load_function(client, WALK)
    assert {name.decode() for name in client("FCALL f 0")} == NAMES


def test_a_loading_library_reaches_only_its_part_of_redis(client):
    load_function(client, "local names = {} for name in pairs(r) do names[#names + 1] = name end "
                          "table.sort(names) return table.concat(names, ' ')", "local r = redis")
    assert client("FCALL f 0") == (b"LOG_DEBUG LOG_NOTICE LOG_VERBOSE LOG_WARNING REDIS_VERSION "
                                   b"REDIS_VERSION_NUM log register_function")
    for name in ("_G", "string", "getmetatable"):
        assert "nonexistent global" in load_function(client, "", f"local x = {name}")
    assert "FUNCTION LOAD timeout" in load_function(client, "", "while true do end")


@pytest.mark.parametrize("change", [
    "KEYS.x = 1", "ARGV[2] = 1", "ARGV[1] = nil ARGV.x = 1 ARGV[1] = 1",
    "setmetatable(ARGV, {__index = function() return 1 end})",
    "cjson.encode_number_precision(1)", "cjson.encode_max_depth(1) error('x')",
    "collectgarbage('setpause', 9000)",
])
def test_a_script_leaves_nothing_for_the_next(client, change):
    look = """return {KEYS.x or 0, ARGV.x or 0, ARGV[2] or 0, cjson.encode({{123}}),
                      collectgarbage('setpause', 200)}"""
    assert client("EVAL", look, 0, "a") == [0, 0, 0, b"[[123]]", 200]
    client("EVAL", change, 0, "a")
    assert client("EVAL", look, 0, "a") == [0, 0, 0, b"[[123]]", 200]


SHARED = "local t = {string.rep('x', 1000)} for i = 1, 14 do t = {t, t, t, t, t, t} end "
DEEP = "local t = {} for i = 1, 100000 do t = {t} end "
MEMORY = "script-memory-limit"

BAD_INPUT = {
    "CVE-2022-0543 package": ("return package.loadlib", "nonexistent global"),
    "CVE-2024-46981 finalizer": ("return newproxy(true)", "nonexistent global"),
    "CVE-2025-46818 environment": ("return getfenv(type)", "nonexistent global"),
    "CVE-2025-46818 metatable": ("getmetatable('').__index.len = 1", "readonly"),
    "CVE-2025-46817 unpack": ("return unpack({}, -2^31, 2^31 - 1)", "too many results"),
    "CVE-2025-46817 unpack from 0": ("return unpack({}, 0, 2^31 - 1)", "too many results"),
    "CVE-2022-24834 cjson": (SHARED + "return cjson.encode(t)", MEMORY),
    "CVE-2022-24834 cmsgpack": (SHARED + "return cmsgpack.pack(t)", MEMORY),
    "CVE-2021-32626 cmsgpack": ("return cmsgpack.unpack(string.rep('\\1', 9000))", "too many"),
    "CVE-2021-32626 struct": ("return struct.unpack(('b'):rep(9000), ('x'):rep(9000))", "too many"),
    "struct size": ("return struct.pack('>I2147483648', 1)", "overflow"),
    "struct offset": ("return struct.unpack('f', 'abcd', -3)", "too short"),
    "struct length": ("return struct.unpack('lc0', ('\\255'):rep(9))", "too short"),
    "bytecode": ("\x1bLuaQ\0\1\4\x08\4\x08\0", "unexpected symbol"),
    "bytecode by loadstring": ("assert(loadstring('\\27LuaQ'))", "unexpected symbol"),
    "bytecode by load": ("local s = '\\27LuaQ' assert(load(function() local r = s s = nil "
                         "return r end))", "unexpected symbol"),
    "dump": ("return ('').dump(type)", "nil value"),
    "deep source": ("return " + "(" * 100_000, "too many syntax levels"),
    "deep C calls": ("local function f() return (('x'):gsub('x', f)) end f()", "stack overflow"),
    "deep coroutines": ("local function f() coroutine.wrap(f)() end f()", "stack overflow"),
    "deep pattern": ("return ('a'):rep(300000):find(('a?'):rep(300000))", "too complex"),
    "deep table to JSON": (DEEP + "cjson.encode_max_depth(2^30) return cjson.encode(t)", "nesting"),
    "deep JSON": ("cjson.decode_max_depth(2^30) return cjson.decode(('['):rep(50000))", "nested"),
    "deep MessagePack": ("return cmsgpack.unpack(('\\145'):rep(100000))", "nested"),
    "sparse JSON": ("cjson.encode_sparse_array(false, 0) return cjson.encode({[2^31 - 1] = 1})",
                    MEMORY),
    "JSON in a new instance": (SHARED + "return cjson.new().encode(t)", MEMORY),
    "wide JSON": ("return cjson.decode('[' .. ('{},'):rep(1000000) .. '1]')", MEMORY),
    "claimed array": ("return cmsgpack.unpack('\\221\\255\\255\\255\\255')", "Missing bytes"),
    "claimed string": ("return cmsgpack.unpack('\\219\\255\\255\\255\\255')", "Missing bytes"),
    "long string": ("return ('x'):rep(2^40)", MEMORY),
    "growing string": ("local s = 'x' while true do s = s .. s end", MEMORY),
    "growing table": ("local t = {} while true do t[#t + 1] = {} end", MEMORY),
    "vast reply": (SHARED + "return t", MEMORY),
    "vast inner reply": ("redis.call('setrange', 'k', 2^24, 'x') return #redis.call('get', 'k')",
                         MEMORY),
}


@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_gets_an_error(client, name):
    source, expected = BAD_INPUT[name]
    client("CONFIG SET script-memory-limit 16mb")
    reply = client("EVAL", source, 0)
    assert isinstance(reply, Error) and expected in reply
    assert client("EVAL", "return 1", 0) == 1
    assert int(client.info("memory")["used_memory_lua"]) < 5 << 20


def test_source_has_a_size_limit(client):
    """CVE-2025-46819 needs a long bracket of 2^30 equals signs."""
    assert "longer than" in client("EVAL", "return [" + "=" * (16 << 20), 0)
    assert "longer than" in client("EVAL", "assert(loadstring(('='):rep(2^24 + 1)))", 0)
    assert "longer than" in client("EVAL", "local s = ('='):rep(2^20) "
                                           "assert(load(function() return s end))", 0)


def test_a_collection_cannot_run_inside_the_parser(client):
    """CVE-2025-49844 frees the chunk's name there."""
    script = """
        local pieces = {'local function f() ', 'error("x") end ', 'f()'}
        local chunk = load(function() collectgarbage() return table.remove(pieces, 1) end)
        return select(2, pcall(chunk))"""
    assert client("EVAL", script, 0) == b"(load):1: x"


def test_tohex_takes_the_lowest_integer(client):
    """CVE-2024-31449"""
    script = "return {bit.tohex(65535, -2^31), bit.tohex(65535, 2^31), bit.tohex(255, -2)}"
    assert client("EVAL", script, 0) == [b"0000FFFF", b"0000FFFF", b"FF"]


@pytest.mark.parametrize("source", [
    "error(ARGV[1])", "error({err = ARGV[1]})", "return {err = ARGV[1]}", "return {ok = ARGV[1]}",
    "return redis.error_reply(ARGV[1])", "return {big_number = ARGV[1]}",
    "error({err = ARGV[1], ignore_error_stats_update = true})",
])
def test_text_cannot_forge_a_reply(node, source):
    """CVE-2025-67733"""
    reply, pong = node.client(3).pipeline([["EVAL", source, 0, "a b\r\n+forged"], "PING"])
    assert "a b  +forged" in reply and pong == "PONG"


def test_there_is_no_debugger(client):
    """CVE-2021-32672"""
    assert "no Lua debugger" in client("SCRIPT DEBUG YES")
    assert "no Lua debugger" in client("SCRIPT DEBUG SYNC")
    assert client("SCRIPT DEBUG NO") == "OK"


def test_a_running_function_cannot_be_flushed(node, client):
    """CVE-2026-23631 is a use after free, where a resynchronisation meets a script."""
    load_function(client, "while true do end")
    client("CONFIG SET busy-reply-threshold 5")
    client.send("FCALL f 0")
    other = node.client()
    wait_until(lambda: other("PING").startswith("BUSY"))
    assert other("FUNCTION FLUSH").startswith("BUSY")
    assert other("FUNCTION KILL") == "OK"
    assert "killed" in client.reply()


def test_a_reply_with_cycles_ends(client):
    client.send("EVAL", "local t = {} t[1] = t t[2] = t return t", 0)
    client.send_raw(b"QUIT\r\n")
    assert client.read_until_closed() == (
        b"*2\r\n" * 1000 + b"-ERR reached lua stack limit\r\n" * 1001 + b"+OK\r\n")


@pytest.mark.parametrize("catcher", [
    "pcall(spin)", "xpcall(spin, spin)", "xpcall(error, spin)", "load(spin)",
    "coroutine.resume(coroutine.create(spin))", "pcall(coroutine.wrap(spin))", "fork(60)",
])
def test_a_kill_cannot_be_caught(node, client, catcher):
    client("CONFIG SET busy-reply-threshold 5")
    client.send("EVAL", f"""
        local function spin() while true do end end
        local function fork(n)
            for i = 1, n > 0 and 2 or 0 do coroutine.wrap(fork)(n - 1) end
        end
        while true do {catcher} redis.call('set', 'survived', 1) end""", 0)
    other = node.client()
    wait_until(lambda: other("PING").startswith("BUSY"))
    assert other("SCRIPT KILL") == "OK"
    assert "killed" in client.reply()
    assert other("EXISTS survived") == 0
