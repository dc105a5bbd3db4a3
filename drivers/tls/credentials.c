/* From options and files to OpenSSL's contexts. */
#include <dirent.h>
#include <fnmatch.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "tls/internal.h"

/* The names that `openssl rehash` gives to certificates. */
#define HASHED_NAME "[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f].[0-9]*"

static bool is_set(const char *text)
{
	return text && *text;
}

const char *openssl_take_reason(void)
{
	unsigned long code = ERR_peek_error();
	const char *reason = ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code))
						    : ERR_reason_error_string(code);

	ERR_clear_error();
	return reason ? reason : "unusable contents";
}

/* Returns false, for the caller to pass on. */
static bool refuse(struct buffer *error, const char *what, const char *value)
{
	buffer_printf(error, "Cannot use the TLS %s '%s': %s.", what, value, openssl_take_reason());
	return false;
}

static bool set_protocols(SSL_CTX *context, const char *names, struct buffer *error)
{
	static const struct {
		const char *name;
		uint64_t forbidding;
	} known[] = { { "TLSv1", SSL_OP_NO_TLSv1 },
		      { "TLSv1.1", SSL_OP_NO_TLSv1_1 },
		      { "TLSv1.2", SSL_OP_NO_TLSv1_2 },
		      { "TLSv1.3", SSL_OP_NO_TLSv1_3 } };
	uint64_t forbidden = SSL_OP_NO_SSL_MASK;

	for (size_t len; *(names += strspn(names, " ")); names += len) {
		size_t i = 0;

		len = strcspn(names, " ");
		while (i < COUNT_OF(known) && (strlen(known[i].name) != len ||
					       strncasecmp(known[i].name, names, len) != 0))
			i++;
		if (i == COUNT_OF(known)) {
			buffer_printf(error,
				      "'%.*s' is not a TLS protocol. Choose among TLSv1, TLSv1.1, "
				      "TLSv1.2 and TLSv1.3.",
				      (int)len, names);
			return false;
		}
		forbidden &= ~known[i].forbidding;
	}
	if (forbidden == SSL_OP_NO_SSL_MASK)
		forbidden &= ~(SSL_OP_NO_TLSv1_2 | SSL_OP_NO_TLSv1_3);
	SSL_CTX_set_min_proto_version(context, 0);
	SSL_CTX_set_options(context, forbidden);
	return true;
}

static bool set_ciphers(SSL_CTX *context, const struct tls_options *options, struct buffer *error)
{
	if (is_set(options->ciphers) && !SSL_CTX_set_cipher_list(context, options->ciphers))
		return refuse(error, "ciphers", options->ciphers);
	if (is_set(options->ciphersuites) &&
	    !SSL_CTX_set_ciphersuites(context, options->ciphersuites))
		return refuse(error, "cipher suites", options->ciphersuites);
	if (is_set(options->groups) && !SSL_CTX_set1_groups_list(context, options->groups))
		return refuse(error, "groups", options->groups);
	return true;
}

/* OpenSSL would look into the directory during each handshake, which is on an lcore. */
static bool trust_directory(X509_STORE *store, const char *directory, struct buffer *error)
{
	DIR *entries = opendir(directory);
	struct buffer path = { 0 };
	size_t trusted = 0;

	if (!entries) {
		ERR_raise(ERR_LIB_SYS, errno);
		return refuse(error, "CA directory", directory);
	}
	for (const struct dirent *entry; (entry = readdir(entries));) {
		path.len = 0;
		buffer_printf(&path, "%s/%s", directory, entry->d_name);
		if (fnmatch(HASHED_NAME, entry->d_name, 0) == 0)
			trusted += X509_STORE_load_file(store, path.data);
	}
	ERR_clear_error();
	buffer_free(&path);
	closedir(entries);
	if (!trusted)
		buffer_printf(error,
			      "The TLS CA directory '%s' has no certificate under a hashed name. "
			      "Run `openssl rehash` on it.",
			      directory);
	return trusted;
}

static bool trust(X509_STORE *store, const struct tls_options *options, struct buffer *error)
{
	if (is_set(options->ca_file) && !X509_STORE_load_file(store, options->ca_file))
		return refuse(error, "CA file", options->ca_file);
	return !is_set(options->ca_directory) ||
	       trust_directory(store, options->ca_directory, error);
}

/* Without this, OpenSSL would ask on the terminal. */
static int give_password(char *out, int size, UNUSED int writing, void *password)
{
	if (!is_set(password) || strlen(password) > (size_t)size)
		return -1;
	return (int)(span_copy(out, span_of(password)) - out);
}

/* A certificate that comes alone gets its chain from the CAs: once, and not in every handshake. */
static void complete_chain(SSL_CTX *context)
{
	STACK_OF(X509) *chain = NULL;

	SSL_CTX_get0_chain_certs(context, &chain);
	if (!chain)
		SSL_CTX_build_cert_chain(context, SSL_BUILD_CHAIN_FLAG_NO_ROOT |
							  SSL_BUILD_CHAIN_FLAG_IGNORE_ERROR);
	ERR_clear_error();
	SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
}

static bool set_identity(SSL_CTX *context, const struct tls_identity *identity,
			 struct buffer *error)
{
	const char *key_file = is_set(identity->key_file) ? identity->key_file : "";

	if (!is_set(identity->cert_file))
		return true;
	SSL_CTX_set_default_passwd_cb(context, give_password);
	if (!SSL_CTX_use_certificate_chain_file(context, identity->cert_file))
		return refuse(error, "certificate", identity->cert_file);

	const X509 *certificate = SSL_CTX_get0_certificate(context);

	SSL_CTX_set_default_passwd_cb_userdata(context, identity->key_password);

	bool loaded = SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) &&
		      X509_check_private_key(certificate, SSL_CTX_get0_privatekey(context));

	SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
	if (!loaded) {
		refuse(error, "key", key_file);
		buffer_printf(error, " It must be the certificate's key, in PEM, with its password "
				     "if it has one.");
		return false;
	}
	complete_chain(context);
	return true;
}

static SSL_CTX *create_context(const struct tls_options *options,
			       const struct tls_identity *identity, X509_STORE *store,
			       struct buffer *error)
{
	SSL_CTX *context = SSL_CTX_new(TLS_method());

	if (!context) {
		buffer_printf(error, "Cannot start OpenSSL: %s.", openssl_take_reason());
		return NULL;
	}
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
	/* Idle streams then hold no record buffers, and busy ones share a few warm ones. */
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set1_cert_store(context, store);
	if (set_protocols(context, is_set(options->protocols) ? options->protocols : "", error) &&
	    set_ciphers(context, options, error) && set_identity(context, identity, error))
		return context;
	SSL_CTX_free(context);
	return NULL;
}

static bool set_dh_parameters(SSL_CTX *context, const char *path, struct buffer *error)
{
	if (!is_set(path))
		return SSL_CTX_set_dh_auto(context, 1);

	BIO *file = BIO_new_file(path, "r");
	EVP_PKEY *parameters = file ? PEM_read_bio_Parameters(file, NULL) : NULL;

	BIO_free(file);
	if (parameters && EVP_PKEY_is_a(parameters, "DH") &&
	    SSL_CTX_set0_tmp_dh_pkey(context, parameters))
		return true;
	EVP_PKEY_free(parameters);
	return refuse(error, "DH parameters", path);
}

static void set_sessions(SSL_CTX *context, const struct tls_options *options)
{
	SSL_CTX_set_num_tickets(context, options->caches_sessions);
	if (options->caches_sessions) {
		SSL_CTX_sess_set_cache_size(context, options->cached_sessions_max);
		SSL_CTX_set_timeout(context, options->session_lifetime_s);
	} else {
		SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
		SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
	}
}

static bool add_server(struct tls_credentials *credentials, const struct tls_options *options,
		       X509_STORE *store, struct buffer *error)
{
	if (!is_set(options->server.cert_file))
		return true;
	credentials->server = create_context(options, &options->server, store, error);
	if (!credentials->server)
		return false;
	if (options->prefer_server_ciphers)
		SSL_CTX_set_options(credentials->server, SSL_OP_CIPHER_SERVER_PREFERENCE);
	set_sessions(credentials->server, options);
	return set_dh_parameters(credentials->server, options->dh_file, error);
}

static bool add_client(struct tls_credentials *credentials, const struct tls_options *options,
		       X509_STORE *store, struct buffer *error)
{
	const struct tls_identity *identity =
		is_set(options->client.cert_file) ? &options->client : &options->server;

	credentials->client = create_context(options, identity, store, error);
	if (credentials->client && !options->trusts_any_server)
		SSL_CTX_set_verify(credentials->client, SSL_VERIFY_PEER, NULL);
	return credentials->client;
}

struct tls_credentials *tls_credentials_load(const struct tls_options *options,
					     struct buffer *error)
{
	struct tls_credentials *credentials = mem_alloc(sizeof(*credentials));
	X509_STORE *store = X509_STORE_new();

	ASSERT(store && options->handshake_timeout_ms > 0 && options->handshakes_per_poll > 0);
	*credentials = (struct tls_credentials){
		.client_auth = options->client_auth,
		.user_field = options->user_field,
		.handshake_timeout_ns = options->handshake_timeout_ms * NS_PER_MS,
		.handshakes_per_poll = options->handshakes_per_poll,
	};

	bool loaded = trust(store, options, error) &&
		      add_server(credentials, options, store, error) &&
		      add_client(credentials, options, store, error);

	X509_STORE_free(store);
	if (loaded)
		return credentials;
	tls_credentials_free(credentials);
	return NULL;
}

void tls_credentials_free(struct tls_credentials *credentials)
{
	if (!credentials)
		return;
	SSL_CTX_free(credentials->server);
	SSL_CTX_free(credentials->client);
	mem_free(credentials);
}
