"""The commands with one reply each. test_pubsub.py compares those that subscribe."""

from differential import Family

FAMILY = Family(commands=[
    "(PUBLISH|SPUBLISH) member value",
    "PUBSUB (CHANNELS|SHARDCHANNELS) [member]",
    "PUBSUB (NUMSUB|SHARDNUMSUB) [{member}]",
    "PUBSUB NUMPAT",
])
