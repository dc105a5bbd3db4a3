/*
 * Failover that loses no acknowledged write, as two state machines: a voter, and a member for each
 * data node. Voters poll members; no other message passes between hosts, except for one greeting
 * when a replica connects. Times are monotonic milliseconds. See docs/failover.md for the rules.
 */
#pragma once

#include "failover/member.h"
#include "failover/voter.h"
