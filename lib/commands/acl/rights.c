/* The rules about a user as a whole: its flags, passwords and selectors. */
#include <sha2.h>

#include "commands/acl/rights.h"

#define HASH_DIGITS (SHA256_DIGEST_STRING_LENGTH - 1)

static struct selector *first_selector(const struct rights *rights)
{
	return (struct selector *)rights->selectors.data;
}

static struct selector *add_selector(struct rights *rights, struct rule_context context)
{
	struct selector *selector = buffer_extend(&rights->selectors, sizeof(*selector));

	*selector = (struct selector){ .all_channels = context.all_channels };
	return selector;
}

static void keep_selectors(struct rights *rights, size_t count)
{
	while (rights->selectors.len > count * sizeof(struct selector)) {
		rights->selectors.len -= sizeof(struct selector);
		selector_free((struct selector *)(rights->selectors.data + rights->selectors.len));
	}
}

struct rights rights_create(struct rule_context context)
{
	struct rights rights = { 0 };

	add_selector(&rights, context);
	return rights;
}

struct rights rights_copy(const struct rights *rights)
{
	struct rights copy = *rights;

	terms_copy(&copy.passwords, &rights->passwords);
	copy.selectors = (struct buffer){ 0 };
	FOR_EACH_IN(const struct selector, selector, &rights->selectors)
		selector_copy(buffer_extend(&copy.selectors, sizeof(*selector)), selector);
	return copy;
}

void rights_free(struct rights *rights)
{
	keep_selectors(rights, 0);
	buffer_free(&rights->selectors);
	terms_free(&rights->passwords);
}

static struct span hash_password(struct span password, char text[SHA256_DIGEST_STRING_LENGTH])
{
	SHA256Data((const uint8_t *)password.data, password.len, text);
	return (struct span){ text, HASH_DIGITS };
}

static bool is_hash(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!text.data[i] || !strchr("0123456789abcdef", text.data[i]))
			return false;
	return text.len == HASH_DIGITS;
}

/* ">password", "<password", "#hash" or "!hash". */
static const char *apply_password_rule(struct rights *rights, struct span rule)
{
	char kind = rule.data[0], text[SHA256_DIGEST_STRING_LENGTH];
	struct span hash = span_skip(rule, 1);

	if (kind == '>' || kind == '<')
		hash = hash_password(hash, text);
	else if (!is_hash(hash))
		return "The password hash must be exactly 64 characters and contain only lowercase "
		       "hexadecimal characters";

	struct term *known = terms_find(&rights->passwords, hash);

	if (kind == '>' || kind == '#') {
		if (!known)
			terms_add(&rights->passwords, hash, 0);
		rights->no_password = false;
	} else if (known) {
		terms_remove(&rights->passwords, known);
	} else {
		return "The password you are trying to remove from the user does not exist";
	}
	return NULL;
}

void rights_set_password(struct rights *rights, struct span password)
{
	char text[SHA256_DIGEST_STRING_LENGTH];

	terms_free(&rights->passwords);
	rights->no_password = !password.len;
	if (password.len)
		terms_add(&rights->passwords, hash_password(password, text), 0);
}

/* The time that this takes does not depend on how much of the hash is right. */
bool rights_accept(const struct rights *rights, struct span password)
{
	char guess[SHA256_DIGEST_STRING_LENGTH];
	bool accepted = rights->no_password;

	hash_password(password, guess);
	FOR_EACH_IN(const struct term, hash, &rights->passwords) {
		volatile unsigned difference = 0;

		for (size_t i = 0; i < HASH_DIGITS; i++)
			difference |= (uint8_t)(guess[i] ^ hash->text.data[i]);
		accepted |= !difference;
	}
	return accepted && rights->enabled;
}

static bool ends_selector(struct span word)
{
	return word.len && word.data[word.len - 1] == ')';
}

static const char *apply_selector(struct rights *rights, struct rule_context context,
				  const struct span *words, uint32_t count)
{
	struct selector *selector = add_selector(rights, context);

	for (uint32_t i = 0; i < count; i++) {
		struct span text = span_skip(words[i], i == 0);

		text.len -= i == count - 1;
		for (struct span rule; (rule = take_word(&text)).len;) {
			const char *error = selector_apply(selector, context.commands, rule);

			/* Once saved, such a rule would be read as the selector's end. */
			if (error || ends_selector(rule))
				return error ? error : RULE_SYNTAX;
		}
	}
	return NULL;
}

static const char *apply_rule(struct rights *rights, struct rule_context context, struct span rule)
{
	if (!rule.len)
		return NULL;
	if (span_is(rule, "on") || span_is(rule, "off")) {
		rights->enabled = span_is(rule, "on");
	} else if (span_is(rule, "sanitize-payload") || span_is(rule, "skip-sanitize-payload")) {
		rights->skips_sanitizing = span_is(rule, "skip-sanitize-payload");
	} else if (span_is(rule, "nopass") || span_is(rule, "resetpass")) {
		rights->no_password = span_is(rule, "nopass");
		terms_free(&rights->passwords);
	} else if (span_is(rule, "clearselectors")) {
		keep_selectors(rights, 1);
	} else if (span_is(rule, "reset")) {
		rights_free(rights);
		*rights = rights_create(context);
	} else if (rule.data[0] && strchr("><#!", rule.data[0])) {
		return apply_password_rule(rights, rule);
	} else {
		return selector_apply(first_selector(rights), context.commands, rule);
	}
	return NULL;
}

static bool starts_selector(struct span word)
{
	return word.len && word.data[0] == '(';
}

/* The last word of the rule that starts at `first`; `count` if it has no end. */
static uint32_t end_of_rule(const struct span *words, uint32_t first, uint32_t count)
{
	uint32_t last = first;

	while (starts_selector(words[first]) && last < count && !ends_selector(words[last]))
		last++;
	return last;
}

bool rights_apply(struct rights *rights, struct rule_context context, const struct span *words,
		  uint32_t count, struct rule_error *error)
{
	for (uint32_t i = 0; i < count; i = error->last + 1) {
		*error = (struct rule_error){ .first = i, .last = end_of_rule(words, i, count) };
		if (error->last == count)
			return false;
	}
	for (uint32_t i = 0; i < count; i = error->last + 1) {
		*error = (struct rule_error){ .first = i, .last = end_of_rule(words, i, count) };
		error->reason =
			starts_selector(words[i])
				? apply_selector(rights, context, words + i, error->last - i + 1)
				: apply_rule(rights, context, words[i]);
		if (error->reason)
			return false;
	}

	const struct selector *first = first_selector(rights);

	rights->unrestricted = first->all_keys && first->all_channels &&
			       !memchr(first->allowed, false, context.commands->count);
	return true;
}

static void describe_selector(const struct selector *selector, struct buffer *out)
{
	selector_describe_keys(selector, out);
	if (!selector->all_channels)
		buffer_printf(out, " resetchannels");
	selector_describe_channels(selector, out);
	selector_describe_commands(selector, out);
}

void rights_describe(const struct rights *rights, struct buffer *out)
{
	buffer_printf(out, " %s%s %ssanitize-payload", rights->enabled ? "on" : "off",
		      rights->no_password ? " nopass" : "",
		      rights->skips_sanitizing ? "skip-" : "");
	FOR_EACH_IN(const struct term, hash, &rights->passwords)
		buffer_printf(out, " #%s", hash->text.data);
	FOR_EACH_IN(const struct selector, selector, &rights->selectors) {
		if (selector == first_selector(rights)) {
			describe_selector(selector, out);
			continue;
		}
		buffer_printf(out, " ");

		size_t start = out->len;

		describe_selector(selector, out);
		out->data[start] = '(';
		buffer_printf(out, ")");
	}
}
