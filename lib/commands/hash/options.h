/* The arguments of the commands that take FIELDS. Each reader replies on a bad one. */
#pragma once

#include "commands/hash/family.h"

/* Beyond enum expiry_condition. */
enum field_condition {
	IF_NONE_EXISTS = 1 << 4,
	IF_ALL_EXIST = 1 << 5,
};

struct field_options {
	struct name_range names;
	unsigned conditions;
	int64_t expiry_ms; /* a time, EXPIRY_NONE or EXPIRY_KEEP */
};

/* FIELDS in argument 2, and then only names. */
bool read_plain_fields(struct call *call, struct field_options *options);
/* HEXPIRE and its kin. `form` is of enum time_form. */
bool read_expire_options(struct call *call, unsigned form, struct field_options *options);
bool read_getex_options(struct call *call, struct field_options *options);
bool read_setex_options(struct call *call, struct field_options *options);

/* Rows' hooks, for names and for pairs after FIELDS. */
bool prefetch_listed_names(const void *entry, const struct span *argv, uint32_t argc,
			   unsigned round);
bool prefetch_listed_pairs(const void *entry, const struct span *argv, uint32_t argc,
			   unsigned round);
