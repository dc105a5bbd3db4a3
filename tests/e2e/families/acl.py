from differential import Family

PATTERNS = ["~*", "~a*", "~b", "%R~a*", "%W~a*", "%RW~c", "%r~b", "%W", "allkeys", "resetkeys",
            "resetkeys", "&*", "&a*", "&b", "allchannels", "resetchannels", "resetchannels"]
COMMANDS = ["+@all", "-@all", "allcommands", "nocommands", "+get", "-GET", "+set", "-set", "+mset",
            "+client", "-client", "+client|id", "-client|id", "+config|get", "+select|0",
            "+select|1", "-select", "+publish", "+psubscribe",
            *(sign + name for sign in ("+@", "-@") for name in
              ("read", "write", "string", "list", "slow", "fast", "admin", "pubsub", "keyspace"))]
USER = ["on", "off", "nopass", "resetpass", ">p", ">q", "<p", "#" + "0" * 64, "!" + "0" * 64,
        "reset", "clearselectors", "skip-sanitize-payload", "sanitize-payload", ""]
WRONG = ["%", "%RR~a", "%X~a", "~a b", "&a b", "+nosuch", "+@nosuch", "-get|a", "+get|", "#0",
         "+config|nosuch", "+config|get|a", "(on)", "(+get", "+set)", "nosuch"]
TRIAL = ("(GET name|SET name 1 [GET]|MSET name 1 name 2|STRLEN name|RENAME name name|LPOP name"
         "|LPUSH name 1|COPY name name|EVAL 'x' 1 name|DEL {name}|SELECT (0|1|2)|CLIENT (ID|LIST)"
         "|CONFIG GET 'x'|PUBLISH name 1|SPUBLISH name 1|(SUBSCRIBE|PSUBSCRIBE|UNSUBSCRIBE) {name}"
         "|BITFIELD name (GET|SET) 'u8' 0 [1]|RPOPLPUSH name name|AUTH 'x'|NOSUCH|GET)")
STEP = ("ACL SETUSER 'u' {grant|grant|grant|user_rule|'(' {grant} ')'} [wrong_rule]",
        "ACL SETUSER 'u' {grant} {grant}", f"ACL DRYRUN 'u' {TRIAL}")

# Users outlive a round, so each sequence removes its own. Tuples are never damaged, which also
# keeps the rules away from the default user.
FAMILY = Family(
    commands=[
        (STEP[0], STEP[1], STEP[0], "ACL GETUSER 'u'", "ACL LIST", *[STEP[2]] * 6, "ACL USERS",
         "ACL DELUSER 'u' ['nosuch']"),
        "ACL WHOAMI",
    ],
    terms={"grant": PATTERNS + COMMANDS, "user_rule": USER, "wrong_rule": WRONG + [""] * 32,
           "name": ["a", "ab", "a*", "b", "c"]},
)
