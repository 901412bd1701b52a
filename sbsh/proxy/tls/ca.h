/* A certificate authority that lives in memory, for one command. */
#pragma once

#include <openssl/x509.h>

struct ca;

/* NULL on failure, with the cause on OpenSSL's error queue. */
struct ca *ca_new(void);
void ca_free(struct ca *ca);

const X509 *ca_certificate(const struct ca *ca);
/* The same in PEM. The caller frees it. */
char *ca_pem(const struct ca *ca);
/* A certificate for a name or an address, borrowed until the next call; NULL on failure. */
X509 *ca_issue(struct ca *ca, const char *host);
/* The key of every certificate that it issues. */
EVP_PKEY *ca_server_key(const struct ca *ca);
