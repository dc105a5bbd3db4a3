/*
 * Runs commands on any number of lcores. A command is plain single-threaded code: its row names
 * its keys, and the dispatcher takes their slots before the handler runs.
 */
#pragma once

#include "dispatch/access.h"
#include "dispatch/argument.h"
#include "dispatch/call.h"
#include "dispatch/command.h"
#include "dispatch/feature.h"
#include "dispatch/node.h"
#include "dispatch/reply.h"
#include "dispatch/room.h"
#include "dispatch/worker.h"
