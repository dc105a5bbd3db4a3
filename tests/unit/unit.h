/* cmocka, after the headers that it expects its user to include. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/base.h"

static inline void assert_span_equal(struct span actual, struct span expected)
{
	assert_int_equal(actual.len, expected.len);
	assert_memory_equal(actual.data, expected.data, expected.len);
}

/* The result is -EINVAL, and the error says `part`. Frees the error. */
static inline void assert_refused(int result, struct buffer *error, const char *part)
{
	assert_int_equal(result, -EINVAL);
	assert_non_null(strstr(error->data, part));
	buffer_free(error);
}
