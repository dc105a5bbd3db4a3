from differential import Family


def elements(g):
    """Enough, now and then, to crowd the runs of a sparse value or to make it dense."""
    return [g.randrange(10**6) for _ in range(g.choice([3, 10, 10, 40, 150, 700]))]


FAMILY = Family(
    create="PFADD key {member}",
    commands=[
        "PFADD key [{member|value}]",
        "PFADD key elements",
        "PFADD key elements",
        "PFCOUNT key",
        "PFCOUNT {key}",
        "PFMERGE key [{key}]",
        "PFDEBUG (ENCODING|DECODE) key",
        "GET key",
        "DEL key",
        ("PFADD key member", "PFDEBUG TODENSE same_key", "GET same_key"),
    ],
    terms={"elements": elements},
)
