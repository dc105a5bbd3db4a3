from differential import Family

STEP = ("(SET key int|GET key|INCR key|DEL key|RPUSH key member|LPOP key|RENAME key key"
        "|MSET {key int}|PERSIST key|EXPIRE key seconds|UNWATCH|PING)")
FAULT = "(NOSUCHCOMMAND|GET|MULTI|WATCH key|MULTI NOW|CLIENT NOSUCH|EXEC NOW|DISCARD)"

# Every MULTI here is ended, so that other families' commands are not queued.
FAMILY = Family(
    commands=[
        STEP,
        "WATCH {key}",
        "WATCH any_key",
        "(UNWATCH|EXEC|DISCARD)",
        ("MULTI", "EXEC"),
        ("MULTI", STEP, STEP, "(EXEC|EXEC|DISCARD)"),
        ("WATCH {key}", STEP, "MULTI", STEP, STEP, STEP, "EXEC"),
        ("MULTI", STEP, FAULT, STEP, "EXEC"),
        ("MULTI", "SELECT 1", STEP, "(SWAPDB 0 1|FLUSHDB|PING)", "SELECT 0", STEP, "EXEC",
         "SELECT 0"),
        ("WATCH {key}", "SWAPDB (0|1) (1|2)", "MULTI", STEP, "EXEC"),
    ],
)
