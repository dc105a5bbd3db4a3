#include <inttypes.h>

#include "plan.h"

#define DURATION_DEFAULT_S 10
#define POP_REPLY_MEMBERS 2
#define RATIO_PART_MAX 1000000
/* Requests wait in memory until the server takes them, so their total is bounded. */
#define IN_FLIGHT_BYTES_MAX (4 * GIB)

static int refuse(struct buffer *error, const char *reason)
{
	buffer_printf(error, "%s", reason);
	return -EINVAL;
}

static int refuse_text(struct buffer *error, const char *reason, const char *text)
{
	buffer_printf(error, "%s, not ", reason);
	buffer_append_quoted(error, span_of(text));
	return -EINVAL;
}

static int check_conflicts(const struct options *options, struct buffer *error)
{
	if (options->get + options->set + options->publish + options->queue + !!options->ratio +
		    !!options->commands.len >
	    1)
		return refuse(
			error,
			"choose one of --get, --set, --ratio, --publish, --queue and --command");
	if (options->fill && (options->ratio || options->requests || options->duration_s > 0 ||
			      options->warm_up_s > 0))
		return refuse(error,
			      "--fill uses each key once, so it takes no --ratio, --requests, "
			      "--duration or --warm-up");
	if (options->queue && !options->subscribers)
		return refuse(error, "--queue needs --subscribers");
	if (options->reconnect && (options->rate > 0 || options->cluster))
		return refuse(error, "--reconnect goes with neither --rate nor --cluster");
	if (options->cluster && options->subscribers)
		return refuse(error, "--cluster routes keys, so it takes no --subscribers");
	if (options->user && !options->password)
		return refuse(error, "--user needs --password");
	if (options->dpdk_device && !options->dpdk_address)
		return refuse(error, "--dpdk-device needs --dpdk-address, such as 192.0.2.6/24");
	if (!options->dpdk_device &&
	    (options->dpdk_address || options->dpdk_gateway || options->dpdk_eal_args ||
	     options->dpdk_mtu || options->dpdk_vlan))
		return refuse(error, "the other --dpdk flags need --dpdk-device");
	return 0;
}

static int plan_lcores(struct plan *plan, const struct options *options, struct buffer *error)
{
	struct lcores *lcores = &plan->lcores;

	if (lcores_parse(lcores, options->lcores ? options->lcores : "", error) < 0)
		return -EINVAL;
	if (!options->lcores) {
		/* A server on this machine is most likely to be on the first CPUs. */
		lcores->cpus[0] = lcores->cpus[lcores->count - 1];
		lcores->numa_nodes[0] = lcores->numa_nodes[lcores->count - 1];
		lcores->count = 1;
	}
	if (options->connections < lcores->count)
		return refuse(error, "--connections must be at least the number of --lcores");
	return 0;
}

static int plan_keys(struct plan *plan, const struct options *options, struct buffer *error)
{
	struct keys *keys = &plan->keys;
	struct span order = span_of(options->key_order);
	size_t needed =
		strlen(options->key_prefix) + digit_count(options->first_key + options->keys - 1);

	if (options->key_size < needed) {
		buffer_printf(error,
			      "--key-size must be at least %zu, for the prefix and %" PRIu64
			      " keys",
			      needed, options->keys);
		return -EINVAL;
	}
	*keys = (struct keys){ KEYS_UNIFORM, options->first_key, options->keys };
	if (span_is(order, "zipf"))
		keys->order = KEYS_ZIPF;
	else if (span_is(order, "sequential"))
		keys->order = KEYS_SEQUENTIAL;
	else if (!span_is(order, "uniform"))
		return refuse_text(error, "--key-order takes uniform, zipf or sequential",
				   options->key_order);
	if (options->fill)
		keys->order = KEYS_SEQUENTIAL;
	if (keys->order == KEYS_ZIPF)
		keys_prepare_zipf(keys, options->zipf_exponent);
	return 0;
}

static int plan_mix(struct plan *plan, const struct options *options, struct buffer *error)
{
	const char *ratio = options->ratio;
	uint64_t gets = 0;

	if (!ratio) {
		plan->mix_sets =
			options->set || (options->fill && !options->get && !options->publish &&
					 !options->queue && !options->commands.len);
		plan->mix_total = 1;
		return 0;
	}

	const char *colon = strchr(ratio, ':');

	if (!colon ||
	    !integer_parse_unsigned((struct span){ ratio, colon - ratio }, &plan->mix_sets) ||
	    !integer_parse_unsigned(span_of(colon + 1), &gets) ||
	    MAX(plan->mix_sets, gets) > RATIO_PART_MAX || plan->mix_sets + gets == 0)
		return refuse_text(error, "--ratio takes SETS:GETS, such as 1:10", ratio);
	plan->mix_total = plan->mix_sets + gets;
	return 0;
}

static int plan_load(struct plan *plan, const struct options *options, struct buffer *error)
{
	const struct spelling spelling = { span_of(options->key_prefix), options->key_size,
					   options->value_size,
					   options->first_key + options->keys };
	const char *const *commands = (const void *)options->commands.data;

	plan->spelling = spelling;
	for (size_t i = 0; i < options->commands.len / sizeof(*commands); i++)
		if (operation_add_template(&plan->usual, commands[i], &spelling, error) < 0)
			return -EINVAL;
	if (options->publish) {
		operation_add_delivery(&plan->usual, SPAN("PUBLISH"), span_of(options->channel),
				       &spelling);
		plan->messages_each = plan->subscribers;
	} else if (options->queue) {
		operation_add_delivery(&plan->usual, SPAN("RPUSH"), span_of(options->channel),
				       &spelling);
		plan->messages_each = 1;
	} else if (!commands) {
		operation_add_template(&plan->usual, "GET __key__", &spelling, error);
		plan->usual.expectation = EXPECT_VALUE;
	}
	if (plan->mix_sets)
		operation_add_template(&plan->set, "SET __key__ __value__", &spelling, error);
	plan->set.expectation = EXPECT_OK;
	operation_seal(&plan->usual);
	operation_seal(&plan->set);

	size_t each_bytes = MAX(plan->usual.text.len, plan->set.text.len) + sizeof(struct pending);

	if (each_bytes > IN_FLIGHT_BYTES_MAX / plan->connections / plan->depth)
		return refuse(error, "over 4 GiB of requests would be in flight; "
				     "lower --connections, --depth or --value-size");
	return 0;
}

/* What a connection says first, ending with `last`. */
static void plan_greeting(struct operation *greeting, const struct options *options,
			  const struct span *last, uint32_t last_count)
{
	if (options->password) {
		struct span words[3] = { SPAN("AUTH") };
		uint32_t count = 1;

		if (options->user)
			words[count++] = span_of(options->user);
		words[count++] = span_of(options->password);
		operation_add_words(greeting, words, count);
	}
	if (options->protocol == 3)
		operation_add_words(greeting, (struct span[]){ SPAN("HELLO"), SPAN("3") }, 2);
	operation_add_words(greeting, last, last_count);
	operation_seal(greeting);
}

static void plan_housekeeping(struct plan *plan, const struct options *options)
{
	struct span channel = span_of(options->channel);

	plan_greeting(&plan->greeting, options, &SPAN("PING"), 1);
	plan_greeting(&plan->subscription, options, (struct span[]){ SPAN("SUBSCRIBE"), channel },
		      2);
	plan_greeting(&plan->slots_query, options,
		      (struct span[]){ SPAN("CLUSTER"), SPAN("SLOTS") }, 2);
	operation_add_words(&plan->ping, &SPAN("PING"), 1);
	operation_seal(&plan->ping);
	operation_add_words(&plan->pop, (struct span[]){ SPAN("BLPOP"), channel, SPAN("0") }, 3);
	operation_seal(&plan->pop);
}

static uint64_t ns_of(double seconds)
{
	return (uint64_t)(seconds * NS_PER_S);
}

static int plan_tls(struct plan *plan, const struct options *options, struct buffer *error)
{
	const struct tls_options chosen = {
		.client = { (char *)options->cert, (char *)options->key },
		.ca_file = (char *)options->cacert,
		.groups = (char *)options->groups,
		.trusts_any_server = options->insecure,
		.handshake_timeout_ms = (int64_t)(plan->timeout_ns / NS_PER_MS),
		.handshakes_per_poll = 1,
	};

	if (!options->tls && options->groups)
		return refuse(error, "--groups needs --tls");
	if (!options->tls)
		return options->cert || options->key || options->cacert || options->insecure
			       ? refuse(error, "--cert, --key, --cacert and --insecure need --tls")
			       : 0;
	if (!options->cacert == !options->insecure)
		return refuse(error, "--tls needs either --cacert or --insecure");
	if (!options->cert != !options->key)
		return refuse(error, "--cert and --key go together");

	struct tls_credentials *credentials = tls_credentials_load(&chosen, error);

	if (!credentials)
		return -EINVAL;
	plan->tls = tls_create(NULL, NULL);
	tls_install(plan->tls, credentials);
	return 0;
}

int plan_make(struct plan *plan, const struct options *options, struct buffer *error)
{
	uint64_t count = options->fill ? options->keys : options->requests;

	*plan = (struct plan){ .connections = options->connections,
			       .subscribers = options->subscribers,
			       .depth = options->depth,
			       .cluster = options->cluster,
			       .queue = options->queue,
			       .has_server_clock = options->server_pid,
			       .connection_life =
				       options->reconnect ? options->reconnect : UNLIMITED,
			       .rate = options->rate,
			       .operation_count = count ? count : UNLIMITED,
			       .duration_ns = count ? UNLIMITED : ns_of(DURATION_DEFAULT_S),
			       .warm_up_ns = ns_of(options->warm_up_s),
			       .timeout_ns = ns_of(options->timeout_s),
			       .seed = options->seed };
	if (options->duration_s > 0)
		plan->duration_ns = ns_of(options->duration_s);
	if (address_parse(&plan->server, options->host, options->port) < 0)
		return refuse_text(error, "--host takes a numeric address, such as 127.0.0.1",
				   options->host);
	if (options->server_pid &&
	    clock_getcpuclockid((pid_t)options->server_pid, &plan->server_clock))
		return refuse(error, "--server-pid names no process on this host");
	if (check_conflicts(options, error) < 0 || plan_lcores(plan, options, error) < 0 ||
	    plan_keys(plan, options, error) < 0 || plan_mix(plan, options, error) < 0 ||
	    plan_load(plan, options, error) < 0 || plan_tls(plan, options, error) < 0)
		return -EINVAL;

	reply_rules_init(&plan->rules, options->value_size, options->require_hits);
	if (plan->queue)
		plan->rules.message_members = POP_REPLY_MEMBERS;
	plan_housekeeping(plan, options);
	return 0;
}

void plan_free(struct plan *plan)
{
	if (plan->tls)
		tls_destroy(plan->tls);
	keys_free(&plan->keys);
	reply_rules_free(&plan->rules);
	operation_free(&plan->usual);
	operation_free(&plan->set);
	operation_free(&plan->greeting);
	operation_free(&plan->subscription);
	operation_free(&plan->ping);
	operation_free(&plan->pop);
	operation_free(&plan->slots_query);
}
