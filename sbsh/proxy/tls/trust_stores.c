#include "proxy/tls/trust_stores.h"

#include <endian.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "base/fd.h"
#include "base/text.h"
#include "proxy/tls/nss_database.h"

#define SYSTEM_ROOTS_MAX (4UL * 1024 * 1024)

#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_CERTIFICATE 2
/* The format's checksum starts with the usual password, in UTF-16, and this fixed phrase. */
#define JKS_CHECKSUM_PREFIX "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

static void add_be32(struct buf *out, size_t value)
{
	buf_add(out, &(uint32_t){ htobe32((uint32_t)value) }, sizeof(uint32_t));
}

static void add_java_string(struct buf *out, const char *text)
{
	buf_add(out, &(uint16_t){ htobe16((uint16_t)strlen(text)) }, sizeof(uint16_t));
	buf_add_str(out, text);
}

static void add_java_entry(struct buf *out, size_t number, const unsigned char *der, size_t len)
{
	auto_free char *alias = xasprintf("sbsh-%zu", number);

	add_be32(out, JKS_TRUSTED_CERTIFICATE);
	add_java_string(out, alias);
	buf_add(out, &(uint64_t){ 0 }, sizeof(uint64_t)); /* The entry's date. */
	add_java_string(out, "X.509");
	add_be32(out, len);
	buf_add(out, der, len);
}

/* The certificates are decoded but not parsed, which would take tens of milliseconds. */
static size_t add_java_entries(struct buf *out, const char *pem)
{
	BIO *in = BIO_new_mem_buf(pem, -1);
	unsigned char *der;
	size_t count = 0;
	long len;

	if (!in)
		out_of_memory();
	while (PEM_bytes_read_bio(&der, &len, NULL, PEM_STRING_X509, in, NULL, NULL)) {
		add_java_entry(out, count++, der, (size_t)len);
		OPENSSL_free(der);
	}
	BIO_free(in);
	ERR_clear_error();
	return count;
}

/* JKS, which every version of Java reads. */
static void make_java_store(const char *pem, struct buf *out)
{
	const size_t prefix_len = sizeof(JKS_CHECKSUM_PREFIX) - 1;
	unsigned char checksum[SHA_DIGEST_LENGTH];
	auto_buf struct buf entries = { 0 };
	size_t count = add_java_entries(&entries, pem);

	buf_add(out, JKS_CHECKSUM_PREFIX, prefix_len);
	add_be32(out, JKS_MAGIC);
	add_be32(out, JKS_VERSION);
	add_be32(out, count);
	buf_add(out, buf_str(&entries), entries.len);
	SHA1((const unsigned char *)out->data, out->len, checksum);
	buf_add(out, checksum, sizeof(checksum));
	buf_drop_front(out, prefix_len);
}

static bool has_tunnel(const struct net_rules *rules)
{
	for (size_t i = 0; i < rules->len; i++)
		if (rules->items[i].tunnel)
			return true;
	return false;
}

int trust_stores_send(struct channel *container, const struct ca *ca, const struct net_rules *rules,
                      const char *more_roots)
{
	auto_free char *own = ca_pem(ca);
	auto_buf struct buf pem = { 0 };
	auto_buf struct buf java = { 0 };
	auto_buf struct buf nss = { 0 };

	buf_add_str(&pem, own);
	/* Only through a tunnel does a client meet a service's own certificate. */
	if (has_tunnel(rules)) {
		buf_add_str(&pem, more_roots);
		(void)file_read(AT_FDCWD, SYSTEM_ROOTS, SYSTEM_ROOTS_MAX, &pem);
	}
	make_java_store(buf_str(&pem), &java);
	nss_database_make(ca_certificate(ca), &nss);
	return trust_report_send(
		container,
		&(struct trust_report){ buf_bytes(&pem), buf_bytes(&java), buf_bytes(&nss) });
}
