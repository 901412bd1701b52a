#include "proxy/tls/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/text.h"
#include "verdict/network/host.h"

#define HTTP_1_1_NAME "\x08http/1.1"
#define HTTP_2_NAME "\x02h2"

static int choose_certificate(SSL *session, void *ca)
{
	const char *named = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
	const char *host = SSL_get_app_data(session);
	struct authority authority;

	if (named && (strchr(named, ':') || !authority_parse(named, strlen(named), &authority)))
		return 0;

	/* Any name gets a certificate, so that the client can be told in HTTP what is wrong. */
	X509 *certificate = ca_issue(ca, named ? authority.host : host);

	return certificate &&
	       SSL_use_cert_and_key(session, certificate, ca_server_key(ca), NULL, 1);
}

static int choose_protocol(SSL *session, const unsigned char **ret_name, unsigned char *ret_len,
                           const unsigned char *offered, unsigned len, void *unused)
{
	static const unsigned char spoken[] = HTTP_2_NAME HTTP_1_1_NAME "\x08http/1.0";

	(void)session, (void)unused;
	return SSL_select_next_proto((unsigned char **)ret_name, ret_len, spoken,
	                             sizeof(spoken) - 1, offered, len) == OPENSSL_NPN_NEGOTIATED
	               ? SSL_TLSEXT_ERR_OK
	               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* As browsers and Go do. The host's own settings still say which ciphers there are. */
static void prefer_cheapest_cipher(SSL_CTX *context)
{
	STACK_OF(SSL_CIPHER) *ciphers = SSL_CTX_get_ciphers(context);
	auto_buf struct buf names = { 0 };
	bool has_cheapest = false;

	buf_add_str(&names, TLS1_3_RFC_AES_128_GCM_SHA256);
	for (int i = 0; i < sk_SSL_CIPHER_num(ciphers); i++) {
		const SSL_CIPHER *cipher = sk_SSL_CIPHER_value(ciphers, i);

		if (SSL_CIPHER_get_id(cipher) == TLS1_3_CK_AES_128_GCM_SHA256)
			has_cheapest = true;
		else if (streq(SSL_CIPHER_get_version(cipher), "TLSv1.3"))
			buf_printf(&names, ":%s", SSL_CIPHER_get_name(cipher));
	}
	if (has_cheapest && !SSL_CTX_set_ciphersuites(context, names.data))
		out_of_memory();
}

static SSL_CTX *context_new(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context)
		return NULL;
	if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
		SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF |
	                                     SSL_OP_NO_TICKET);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	prefer_cheapest_cipher(context);
	return context;
}

static bool prepare_inward(SSL_CTX *context, struct ca *ca)
{
	SSL_CTX_set_cert_cb(context, choose_certificate, ca);
	SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
	SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
	return SSL_CTX_set_num_tickets(context, 0);
}

static bool prepare_outward(SSL_CTX *context)
{
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	/* As for curl, a trusted authority need not be a root. */
	X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
	/* The directory is read as needed; the bundle would take tens of milliseconds to load. */
	return SSL_CTX_set_default_verify_dir(context);
}

static bool trust(SSL_CTX *context, const char *pem)
{
	BIO *in = BIO_new_mem_buf(pem, -1);
	size_t count = 0;

	for (X509 *root; in && (root = PEM_read_bio_X509(in, NULL, NULL, NULL)); X509_free(root))
		count += X509_STORE_add_cert(SSL_CTX_get_cert_store(context), root) == 1;
	BIO_free(in);

	bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;

	ERR_clear_error();
	return count > 0 && at_end;
}

int tls_init(struct tls *tls, const char *more_roots, struct error *err)
{
	tls->ca = ca_new();
	tls->inward = context_new(TLS_server_method());
	tls->outward = context_new(TLS_client_method());
	if (!tls->ca || !tls->inward || !tls->outward || !prepare_inward(tls->inward, tls->ca) ||
	    !prepare_outward(tls->outward))
		return error_msg(err, "cannot set up TLS: %s", tls_fault(NULL));
	if (more_roots[0] && !trust(tls->outward, more_roots))
		return error_msg(err,
		                 "ca_file must hold certificates in PEM form, all of them whole");
	return 0;
}

void tls_free(struct tls *tls)
{
	SSL_CTX_free(tls->outward);
	SSL_CTX_free(tls->inward);
	ca_free(tls->ca);
}

SSL *tls_new_inward(const struct tls *tls, const char *host)
{
	SSL *session = SSL_new(tls->inward);

	if (!session || !SSL_set_app_data(session, host))
		out_of_memory();
	SSL_set_accept_state(session);
	return session;
}

static bool expect_host(SSL *session, const char *host)
{
	if (host_is_address(host))
		return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host);
	SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host);
}

SSL *tls_new_outward(const struct tls *tls, const char *host)
{
	SSL *session = SSL_new(tls->outward);

	if (!session || !expect_host(session, host))
		out_of_memory();
	SSL_set_connect_state(session);
	return session;
}

void tls_offer(SSL *session, bool http2)
{
	const char *names = http2 ? HTTP_2_NAME HTTP_1_1_NAME : HTTP_1_1_NAME;

	if (SSL_set_alpn_protos(session, (const unsigned char *)names, (unsigned)strlen(names)) !=
	    0)
		out_of_memory();
}

bool tls_chose_http2(const SSL *session)
{
	const unsigned char *name;
	unsigned len;

	SSL_get0_alpn_selected(session, &name, &len);
	return len == 2 && memcmp(name, "h2", len) == 0;
}

const char *tls_fault(const SSL *session)
{
	long verdict = session ? SSL_get_verify_result(session) : X509_V_OK;
	const char *reason = ERR_reason_error_string(ERR_peek_error());

	ERR_clear_error();
	if (verdict != X509_V_OK)
		return X509_verify_cert_error_string(verdict);
	return reason ?: "the connection was closed";
}
