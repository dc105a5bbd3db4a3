/* The `save` setting. */
#include <inttypes.h>

#include "persist/save/save.h"

#define RETRY_NS (5 * NS_PER_S)

int save_rules_parse(void *field, const struct span *words, uint32_t count, struct buffer *error)
{
	struct save_rules *rules = field;
	uint32_t kept = count && rules->origin == RULES_FROM_FILE ? rules->count : 0;
	struct save_rule added[SAVE_RULES_MAX];

	if (kept + count / 2 > SAVE_RULES_MAX)
		return config_refuse(error, "there can be at most %d rules", SAVE_RULES_MAX);
	for (uint32_t i = 0; i < count; i += 2) {
		struct save_rule *rule = &added[i / 2];

		if (count % 2 || !integer_parse(words[i], &rule->seconds) ||
		    !integer_parse(words[i + 1], &rule->changes) || rule->seconds < 1 ||
		    rule->changes < 0)
			return config_refuse(error, "Invalid save parameters");
	}
	memcpy(rules->list + kept, added, count / 2 * sizeof(*added));
	rules->count = kept + count / 2;
	rules->any = rules->count;
	if (rules->origin < RULES_FROM_FILE)
		rules->origin++;
	return 0;
}

void save_rules_format(const void *field, struct buffer *out)
{
	const struct save_rules *rules = field;

	for (uint32_t i = 0; i < rules->count; i++)
		buffer_printf(out, "%s%" PRId64 " %" PRId64, i ? " " : "", rules->list[i].seconds,
			      rules->list[i].changes);
}

void save_apply_rules(struct node *node)
{
	const struct persist *persist = persist_of(node);
	const struct saves *saves = &persist->saves;

	if (saves->running || persist->shutdowns.pending || persist_lacks_data(node))
		return;

	uint64_t now_ns = clock_monotonic_ns(), changes = save_unsaved_changes(node);
	uint64_t elapsed_s = (now_ns - MIN(saves->saved_ns, now_ns)) / NS_PER_S;

	if (persist->restrictions & REFUSE_AFTER_SAVE && now_ns < saves->started_ns + RETRY_NS)
		return;
	for (const struct save_rule *rule = saves->rules.list;
	     rule < saves->rules.list + saves->rules.count; rule++) {
		if (changes >= (uint64_t)rule->changes && elapsed_s >= (uint64_t)rule->seconds) {
			logger_print(LOGGER_NOTICE,
				     "Saving after %" PRIu64 " changes in %" PRIu64 " seconds",
				     changes, elapsed_s);
			save_request(node, (struct save_order){ .in_background = true });
			return;
		}
	}
}
