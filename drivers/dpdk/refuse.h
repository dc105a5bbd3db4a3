#pragma once

#include "base/base.h"

/* Appends the reason why start-up cannot go on, and gives the result to return. */
#define REFUSE(error, ...) (buffer_printf(error, __VA_ARGS__), -EINVAL)
