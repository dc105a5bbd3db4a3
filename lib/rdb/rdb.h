/* The RDB format: Redis's up to version 14, and Valkey 9's. It takes no lock and reads no clock. */
#pragma once

#include "rdb/decode.h"
#include "rdb/encode.h"
#include "rdb/frame.h"
#include "rdb/version.h"
