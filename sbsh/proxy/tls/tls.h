/* TLS towards the container, as each approved host, and towards the real hosts. */
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"
#include "proxy/tls/ca.h"

struct tls {
	struct ca *ca;
	SSL_CTX *inward;
	SSL_CTX *outward;
};

/* Services are verified against the system's roots and those in the PEM text more_roots. */
int tls_init(struct tls *tls, const char *more_roots, struct error *err);
void tls_free(struct tls *tls);

/* Answers as the host that the client names, else as host, which must outlast the session. */
NEVER_NULL SSL *tls_new_inward(const struct tls *tls, const char *host);
NEVER_NULL SSL *tls_new_outward(const struct tls *tls, const char *host);
/* Offers the host HTTP/1.1, and perhaps HTTP/2 before it. */
void tls_offer(SSL *session, bool http2);
bool tls_chose_http2(const SSL *session);

/* Why a handshake failed, in OpenSSL's words. Empties its error queue. */
NEVER_NULL const char *tls_fault(const SSL *session);
