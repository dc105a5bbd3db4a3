/* What every library needs: bytes, memory, numbers, time and the server log. */
#pragma once

#include "base/background.h"
#include "base/blob.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/common.h"
#include "base/glob.h"
#include "base/integer.h"
#include "base/logger.h"
#include "base/mem.h"
#include "base/random.h"
#include "base/real.h"
#include "base/span.h"
#include "base/varint.h"
