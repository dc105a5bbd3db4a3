/* The keyspace: slots, their tables, and the entries in them. It takes no lock and reads no clock.
 */
#pragma once

#include "store/entry.h"
#include "store/hashing.h"
#include "store/key.h"
#include "store/keyspace.h"
#include "store/table.h"
