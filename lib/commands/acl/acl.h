/* What other commands may ask about permissions. None of these replies or logs. */
#pragma once

#include "dispatch/dispatch.h"

/* Where agents announce themselves. */
#define HELLO_CHANNEL "__sentinel__:hello"

/* Whether the session's user may make this call, whose arity is right. */
bool acl_permits(const struct call *call);

/* For a command that finds keys as it goes: whether it is allowed to read any key at all. */
bool acl_reads_every_key(const struct call *call);

/* The argument as a log may show it: "(redacted)" if it may hold a password. */
struct span acl_shown_argument(const struct call *call, uint32_t index);
