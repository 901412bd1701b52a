#include "proxy/tls/ca.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "base/text.h"
#include "verdict/network/host.h"

#define DAY (24L * 60 * 60)
#define ISSUED_MAX 64
#define COMMON_NAME_MAX 64

struct ca {
	EVP_PKEY *key;
	EVP_PKEY *server_key;
	X509 *certificate;
	struct issued {
		char *host;
		X509 *certificate;
	} issued[ISSUED_MAX];
	size_t oldest;
};

struct extension {
	int nid;
	const char *value;
};

static bool name_subject(X509 *certificate, const char *common_name)
{
	X509_NAME *name = X509_get_subject_name(certificate);

	return X509_NAME_add_entry_by_txt(name, "O", MBSTRING_ASC, (const unsigned char *)"sbsh",
	                                  -1, -1, 0) &&
	       (strlen(common_name) > COMMON_NAME_MAX ||
	        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
	                                   (const unsigned char *)common_name, -1, -1, 0));
}

static bool extend(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
	X509V3_CTX context = { 0 };
	bool good = true;

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	for (; good && extensions->value; extensions++) {
		X509_EXTENSION *made =
			X509V3_EXT_nconf_nid(NULL, &context, extensions->nid, extensions->value);

		good = made && X509_add_ext(certificate, made, -1);
		X509_EXTENSION_free(made);
	}
	return good;
}

static X509 *sign(const struct ca *ca, const char *common_name, EVP_PKEY *key,
                  const struct extension *extensions)
{
	X509 *made = X509_new();
	X509 *issuer = ca->certificate ?: made;
	uint64_t serial;

	if (made && RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1 &&
	    X509_set_version(made, X509_VERSION_3) &&
	    ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) &&
	    X509_gmtime_adj(X509_getm_notBefore(made), -DAY) &&
	    X509_gmtime_adj(X509_getm_notAfter(made), 365 * DAY) && X509_set_pubkey(made, key) &&
	    name_subject(made, common_name) &&
	    X509_set_issuer_name(made, X509_get_subject_name(issuer)) &&
	    extend(made, issuer, extensions) && X509_sign(made, ca->key, EVP_sha256()))
		return made;
	X509_free(made);
	return NULL;
}

struct ca *ca_new(void)
{
	/* Strict verifiers, such as Python's from 3.13, want key usage and key identifiers. */
	static const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign,cRLSign" },
		{ NID_subject_key_identifier, "hash" },
		{ 0 },
	};
	struct ca *ca = xcalloc(1, sizeof(*ca));

	ca->key = EVP_EC_gen("P-256");
	ca->server_key = EVP_EC_gen("P-256");
	if (ca->key && ca->server_key)
		ca->certificate = sign(ca, "sbsh proxy for one command", ca->key, extensions);
	if (ca->certificate)
		return ca;
	ca_free(ca);
	return NULL;
}

void ca_free(struct ca *ca)
{
	if (!ca)
		return;
	for (size_t i = 0; i < ISSUED_MAX; i++) {
		free(ca->issued[i].host);
		X509_free(ca->issued[i].certificate);
	}
	X509_free(ca->certificate);
	EVP_PKEY_free(ca->server_key);
	EVP_PKEY_free(ca->key);
	free(ca);
}

const X509 *ca_certificate(const struct ca *ca)
{
	return ca->certificate;
}

char *ca_pem(const struct ca *ca)
{
	BIO *out = BIO_new(BIO_s_mem());
	char *data;

	if (!out || !PEM_write_bio_X509(out, ca->certificate))
		out_of_memory();

	long len = BIO_get_mem_data(out, &data);
	char *pem = xstrndup(data, (size_t)len);

	BIO_free(out);
	return pem;
}

static X509 *sign_server(const struct ca *ca, const char *host)
{
	auto_free char *names =
		streq(host_unaliased(host), LOCALHOST)
			? xstrdup("DNS:" LOCALHOST ",IP:127.0.0.1")
			: xasprintf("%s:%s", host_is_address(host) ? "IP" : "DNS", host);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid:always" },
		{ NID_subject_alt_name, names },
		{ 0 },
	};

	return sign(ca, host, ca->server_key, extensions);
}

X509 *ca_issue(struct ca *ca, const char *host)
{
	for (size_t i = 0; i < ISSUED_MAX; i++)
		if (ca->issued[i].certificate && streq(ca->issued[i].host, host))
			return ca->issued[i].certificate;

	struct issued *slot = &ca->issued[ca->oldest++ % ISSUED_MAX];

	free(slot->host);
	X509_free(slot->certificate);
	*slot = (struct issued){ xstrdup(host), sign_server(ca, host) };
	return slot->certificate;
}

EVP_PKEY *ca_server_key(const struct ca *ca)
{
	return ca->server_key;
}
