/*
 * MIGRATE: RESTORE on another server, and delete each key here once that server has confirmed it.
 * The lcore goes on meanwhile. Requests for the keys' slots wait, which keeps the move atomic.
 */
#pragma once

#include "dispatch/dispatch.h"

extern const struct feature migrate_feature;
