/* What the connection commands need to know about users. */
#pragma once

#include "dispatch/dispatch.h"

#define DEFAULT_USER "default"

/* Makes the call's session this user's, or replies with an error and returns false. */
bool auth_log_in(struct call *call, struct span user, struct span password);
bool auth_user_exists(const struct node *node, struct span user);
