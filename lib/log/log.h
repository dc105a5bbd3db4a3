/* The node's one ordered history of changes, which replicas and the append-only file follow. */
#pragma once

#include "log/chain.h"
#include "log/frame.h"
#include "log/record.h"
