/* What a user may do, and the rules that say so. */
#pragma once

#include "dispatch/dispatch.h"

#define COMMANDS_MAX 1024

/* An element of a buffer that is used as a list of texts. */
struct term {
	struct span text; /* owned */
	uint32_t tag;
};

#define FOR_EACH_IN(type, item, list)                       \
	for (__typeof__(type) *item = (void *)(list)->data; \
	     (item) && (const char *)(item) < (list)->data + (list)->len; (item)++)

void terms_add(struct buffer *terms, struct span text, uint32_t tag);
struct term *terms_find(const struct buffer *terms, struct span text);
/* Moves the later terms down. */
void terms_remove(struct buffer *terms, struct term *term);
void terms_copy(struct buffer *to, const struct buffer *from);
void terms_free(struct buffer *terms);

enum key_permission {
	MAY_READ = 1 << 0,
	MAY_WRITE = 1 << 1,
};

/* One set of permissions. A request is allowed if a single selector allows all of it. */
struct selector {
	bool all_keys, all_channels;
	bool from_all_commands;	       /* `rules` start from +@all, not -@all */
	bool allowed[COMMANDS_MAX];    /* by command id */
	struct buffer rules;	       /* terms in lower case, tagged '+' or '-' */
	struct buffer first_arguments; /* terms in lower case, tagged with a command id */
	struct buffer keys;	       /* terms, tagged with enum key_permission */
	struct buffer channels;	       /* terms */
};

/* What rules are read against. */
struct rule_context {
	const struct command_table *commands;
	bool all_channels; /* acl-pubsub-default */
};

#define RULE_SYNTAX "Syntax error"

/* Returns NULL, or why the rule is wrong. */
const char *selector_apply(struct selector *selector, const struct command_table *commands,
			   struct span rule);
void selector_copy(struct selector *to, const struct selector *from);
void selector_free(struct selector *selector);
/* Each appends rules, with a space before every one. */
void selector_describe_keys(const struct selector *selector, struct buffer *out);
void selector_describe_channels(const struct selector *selector, struct buffer *out);
void selector_describe_commands(const struct selector *selector, struct buffer *out);

/* The category's bit, or 0. */
uint32_t category_named(struct span name);
/* Takes the first word off `text`. It is empty when there is none left. */
struct span take_word(struct span *text);
bool has_space_or_zero(struct span text);

struct rights {
	bool enabled, no_password, skips_sanitizing;
	bool unrestricted;	 /* the first selector allows everything */
	struct buffer passwords; /* terms: SHA-256, in hexadecimal */
	struct buffer selectors; /* of struct selector; never empty */
};

/* Which of the words was wrong, and why. */
struct rule_error {
	const char *reason;   /* NULL for a parenthesis that is never closed */
	uint32_t first, last; /* a selector may take several words */
};

/* Those of a new user, who is off and may do nothing. */
struct rights rights_create(struct rule_context context);
struct rights rights_copy(const struct rights *rights);
void rights_free(struct rights *rights);

/* On failure, the earlier rules have been applied. */
bool rights_apply(struct rights *rights, struct rule_context context, const struct span *words,
		  uint32_t count, struct rule_error *error);
/* As requirepass does: this password alone, or no password if it is empty. */
void rights_set_password(struct rights *rights, struct span password);
bool rights_accept(const struct rights *rights, struct span password);
/* Appends rules that give the same rights to a new user, with a space before every one. */
void rights_describe(const struct rights *rights, struct buffer *out);

/* The first three rise in the order in which one selector's refusal outranks another's. */
enum denial_reason {
	DENIED_COMMAND,
	DENIED_KEY,
	DENIED_CHANNEL,
	DENIED_AUTH,
	DENIED_CERTIFICATE,
	DENIED_NOTHING,
};

struct denial {
	enum denial_reason reason;
	uint32_t argument; /* the key or channel */
};

/* Reads only the call's command and arguments. */
struct denial rights_check(const struct rights *rights, const struct call *call);
bool rights_allow_channel(const struct rights *rights, struct span name, bool is_pattern);
