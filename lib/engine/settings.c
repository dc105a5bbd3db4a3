/* Where the node listens, and on which CPUs. */
#include <stdio.h>
#include <stdlib.h>

#include "dpdk/dpdk.h"
#include "engine/internal.h"
#include "socket/socket.h"

#define SETTINGS_OWNER struct engine_settings
#define AT_START .flags = SETTING_STARTUP_ONLY

static void release_bind(void *field)
{
	struct bind_list *bind = field;

	while (bind->count)
		mem_free(bind->words[--bind->count]);
}

static int parse_bind(void *field, const struct span *words, uint32_t count, struct buffer *error)
{
	struct bind_list *bind = field;

	if (count > BIND_ADDRESSES_MAX)
		return config_refuse(error, "Too many bind addresses specified.");
	release_bind(bind);
	for (uint32_t i = 0; i < count; i++)
		if (words[i].len)
			bind->words[bind->count++] = mem_strdup(words[i]);
	return 0;
}

static void format_bind(const void *field, struct buffer *out)
{
	const struct bind_list *bind = field;

	for (unsigned i = 0; i < bind->count; i++)
		buffer_printf(out, "%s%s", i ? " " : "", bind->words[i]);
}

static int parse_permissions(void *field, const struct span *words, uint32_t count,
			     struct buffer *error)
{
	char *end = NULL;
	unsigned long mode = count == 1 ? strtoul(words[0].data, &end, 8) : 0;

	if (!end || *end || !words[0].len || mode > 0777)
		return config_refuse(error, "argument must be an octal mode from 0 to 777");
	*(unsigned *)field = mode;
	return 0;
}

static void format_permissions(const void *field, struct buffer *out)
{
	buffer_printf(out, "%o", *(const unsigned *)field);
}

static void release_words(void *field)
{
	mem_free(*(char **)field);
}

/* Keeps them as one text, with a space between each two. */
static int parse_words(void *field, const struct span *words, uint32_t count,
		       struct buffer *error UNUSED)
{
	struct buffer text = { 0 };

	for (uint32_t i = 0; i < count; i++)
		buffer_printf(&text, "%s%s", i ? " " : "", words[i].data);
	release_words(field);
	*(char **)field = mem_strdup((struct span){ text.data, text.len });
	buffer_free(&text);
	return 0;
}

static void format_words(const void *field, struct buffer *out)
{
	buffer_printf(out, "%s", *(char *const *)field);
}

#define WORDS .parse = parse_words, .format = format_words, .release = release_words

static int parse_source(void *field, const struct span *words, UNUSED uint32_t count,
			struct buffer *error)
{
	struct address source = { 0 };

	if (words[0].len && address_parse(&source, words[0].data, 0))
		return config_refuse(error, "argument must be an IPv4 or IPv6 address");
	snprintf(field, ADDRESS_TEXT_MAX, "%s", words[0].data);
	socket_set_source(&source);
	return 0;
}

static void format_source(const void *field, struct buffer *out)
{
	buffer_append(out, span_of(field));
}

const struct setting engine_setting_rows[] = {
	SETTING_INT("port", port, .max = UINT16_MAX, .initial = 6379, AT_START,
		    .help = "The TCP port, on kernel sockets and on the DPDK port; 0 for none"),
	SETTING_CUSTOM("bind", bind, .parse = parse_bind, .format = format_bind,
		       .release = release_bind, .initial_text = "* -::*", AT_START,
		       .help = "The addresses of the kernel listeners; one that begins with `-` is "
			       "skipped if the host lacks it"),
	SETTING_CUSTOM("bind-source-addr", source, .parse = parse_source, .format = format_source,
		       .flags = SETTING_STARTUP_ONLY | SETTING_ONE_WORD,
		       .help = "The address from which kernel sockets connect to other nodes"),
	SETTING_INT("metrics-port", metrics_port, .max = UINT16_MAX, AT_START,
		    .help = "The TCP port of the Prometheus endpoint; 0 for none"),
	SETTING_INT("tcp-backlog", backlog, .max = INT32_MAX, .initial = 511, AT_START,
		    .help = "How many connections may wait to be accepted"),
	SETTING_TEXT("unixsocket", unix_socket, AT_START,
		     .help = "The path of a Unix socket to listen on"),
	SETTING_CUSTOM("unixsocketperm", unix_permissions, .parse = parse_permissions,
		       .format = format_permissions, .initial_text = "0", AT_START,
		       .help = "That socket's mode, in octal; 0 leaves it to the umask"),
	SETTING_TEXT(
		"lcores", lcores, AT_START,
		.help = "CPU numbers for the data plane: `0`, `2-9`, `0,2,4` or `(0-3)@(0,1)`; "
			"empty chooses from the CPUs that the process may use"),
	SETTING_TEXT("dpdk-device", dpdk_device, AT_START,
		     .help = "A PCI address or virtual device, such as `0000:3b:00.0` or "
			     "`net_af_xdp0,iface=s0`; empty serves on kernel sockets only"),
	SETTING_CUSTOM("dpdk-address", dpdk_address, WORDS, AT_START,
		       .help = "The DPDK port's address and prefix, such as `192.0.2.5/24` or "
			       "`2001:db8::5/64`, or one of each"),
	SETTING_CUSTOM("dpdk-gateway", dpdk_gateway, WORDS, AT_START,
		       .help = "The router for peers outside the DPDK port's subnet, one for each "
			       "of its addresses"),
	SETTING_INT("dpdk-mtu", dpdk_mtu, .min = DPDK_MTU_MIN, .max = DPDK_MTU_MAX,
		    .initial = DPDK_MTU_DEFAULT, AT_START,
		    .help = "The longest IP packet on the DPDK port; 9000 for jumbo frames"),
	SETTING_INT("dpdk-vlan", dpdk_vlan, .max = DPDK_VLAN_MAX, AT_START,
		    .help = "The 802.1Q tag of the DPDK port's frames; 0 for none"),
	SETTING_TEXT("dpdk-eal-args", dpdk_eal_args, AT_START,
		     .help = "Further arguments for DPDK's EAL"),
	{ 0 },
};
