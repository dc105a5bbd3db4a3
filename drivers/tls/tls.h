/* TLS through OpenSSL, as a layer over the streams of any driver. */
#pragma once

#include "stream/stream.h"

enum tls_client_auth {
	TLS_CLIENT_AUTH_REQUIRED,
	TLS_CLIENT_AUTH_NONE,
	TLS_CLIENT_AUTH_OPTIONAL,
};

enum tls_user_field {
	TLS_USER_COMMON_NAME,
	TLS_USER_NONE,
};

/* A certificate with its chain, and its key. */
struct tls_identity {
	char *cert_file, *key_file, *key_password;
};

/* A text that is NULL or empty is not set. */
struct tls_options {
	struct tls_identity server;
	struct tls_identity client; /* for outgoing streams; `server` if it is not set */
	char *ca_file, *ca_directory, *dh_file;
	char *protocols, *ciphers, *ciphersuites, *groups;
	bool prefer_server_ciphers;
	bool caches_sessions;
	int64_t cached_sessions_max, session_lifetime_s;
	int client_auth; /* enum tls_client_auth */
	int user_field;	 /* enum tls_user_field */
	int64_t handshake_timeout_ms, handshakes_per_poll;
	bool trusts_any_server;
};

/* Options with their files read: all that a handshake needs, in memory. */
struct tls_credentials;

/* Reads the disk. On failure returns NULL, and appends one line to `error`. */
struct tls_credentials *tls_credentials_load(const struct tls_options *options,
					     struct buffer *error);
void tls_credentials_free(struct tls_credentials *credentials);

struct tls;

/*
 * `room` says, on any thread, how many more clients the process may take, and so bounds the
 * unfinished handshakes. It may be NULL where nothing listens.
 */
struct tls *tls_create(int64_t (*room)(void *context), void *context);
/* After the networks that it is attached to. */
void tls_destroy(struct tls *tls);

/* From any thread. Takes over the credentials, for new streams; open ones keep theirs. */
void tls_install(struct tls *tls, struct tls_credentials *credentials);

/*
 * Lets the network's listeners and drivers make secure streams, once credentials are installed.
 * Call it before the network listens or is polled. Plain streams are as they were.
 */
void tls_attach(struct tls *tls, struct network *network);
