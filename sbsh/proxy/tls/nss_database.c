/* The file's layout is that of "Database File Format" in SQLite's documentation. */
#include "proxy/tls/nss_database.h"

#include <openssl/sha.h>

#include "base/pack.h"
#include "base/text.h"

#define PAGE_BYTES 4096
#define FILE_HEADER_BYTES 100
#define PAGE_HEADER_BYTES 8
#define TABLE_LEAF_PAGE 13
#define TYPE_ONE_BYTE_INTEGER 1
#define TYPE_BLOB 12
#define TYPE_TEXT 13

#define LITERAL(text) ((struct bytes){ text, sizeof(text) - 1 })

/* PKCS #11's numbers, and NSS's own. */
#define CKA_CLASS 0x0
#define CKA_TOKEN 0x1
#define CKA_PRIVATE 0x2
#define CKA_LABEL 0x3
#define CKA_VALUE 0x11
#define CKA_CERTIFICATE_TYPE 0x80
#define CKA_ISSUER 0x81
#define CKA_SERIAL_NUMBER 0x82
#define CKA_SUBJECT 0x101
#define CKA_TRUST_SERVER_AUTH 0xce536358
#define CKA_TRUST_CLIENT_AUTH 0xce536359
#define CKA_TRUST_CODE_SIGNING 0xce53635a
#define CKA_TRUST_EMAIL_PROTECTION 0xce53635b
#define CKA_TRUST_STEP_UP_APPROVED 0xce536360
#define CKA_CERT_SHA1_HASH 0xce5363b4
#define CKO_CERTIFICATE LITERAL("\0\0\0\1")
#define CKC_X_509 LITERAL("\0\0\0\0")
#define CKO_NSS_TRUST LITERAL("\xce\x53\x43\x53")
#define CKT_NSS_TRUSTED_DELEGATOR LITERAL("\xce\x53\x43\x52")
#define CKT_NSS_MUST_VERIFY_TRUST LITERAL("\xce\x53\x43\x53")

/* The table has a column for each attribute that NSS may ask of a certificate or of its trust. */
static const struct {
	uint32_t first;
	uint32_t last;
} columns[] = {
	{ 0x0, 0x3 },
	{ 0x10, 0x12 },
	{ 0x80, 0x90 },
	{ 0x100, 0x111 },
	{ 0x170, 0x172 },
	{ 0x62c, 0x635 },
	{ 0xce534351, 0xce534374 },
	{ 0xce536351, 0xce536360 },
	{ 0xce5363b4, 0xce5363b5 },
};

struct attribute {
	uint32_t type;
	struct bytes value; /* An empty value ends a list. */
};

struct row {
	struct buf types;
	struct buf values;
};

/* Two bytes hold any number that fits a page, and a reader accepts them for small numbers too. */
static void add_varint(struct buf *out, size_t value)
{
	buf_add_char(out, (char)(0x80 | value >> 7));
	buf_add_char(out, (char)(value & 0x7f));
}

static void put_be16(char *at, size_t value)
{
	at[0] = (char)(value >> 8);
	at[1] = (char)value;
}

static void row_add(struct row *row, size_t type, struct bytes value)
{
	add_varint(&row->types, type + 2 * value.len);
	buf_add(&row->values, value.data, value.len);
}

static void row_add_number(struct row *row, char number)
{
	add_varint(&row->types, TYPE_ONE_BYTE_INTEGER);
	buf_add_char(&row->values, number);
}

/* Cells fill a page from its end. Frees the row. */
static void page_add_row(char *page, size_t header_at, struct row *row)
{
	char *header = page + header_at;
	size_t count = (size_t)header[4];
	size_t end = count ? (size_t)((uint8_t)header[5] << 8 | (uint8_t)header[6]) : PAGE_BYTES;
	auto_buf struct buf cell = { 0 };

	add_varint(&cell, 2 + row->types.len + row->values.len);
	add_varint(&cell, count + 1);
	add_varint(&cell, 2 + row->types.len);
	buf_add(&cell, row->types.data, row->types.len);
	buf_add(&cell, row->values.data, row->values.len);
	buf_free(&row->types);
	buf_free(&row->values);
	if (header_at + PAGE_HEADER_BYTES + 2 * (count + 1) + cell.len > end)
		abort();
	memcpy(page + end - cell.len, cell.data, cell.len);
	header[0] = TABLE_LEAF_PAGE;
	put_be16(header + 3, count + 1);
	put_be16(header + 5, end - cell.len);
	put_be16(header + PAGE_HEADER_BYTES + 2 * count, end - cell.len);
}

static void write_first_page(char *page)
{
	/* What is not zero, by offset: page size, versions, payload fractions, format and UTF-8. */
	static const char header[FILE_HEADER_BYTES] = { [16] = PAGE_BYTES >> 8,
		                                        [18] = 1,
		                                        [19] = 1,
		                                        [21] = 64,
		                                        [22] = 32,
		                                        [23] = 32,
		                                        [47] = 4,
		                                        [59] = 1 };
	auto_buf struct buf sql = { 0 };
	struct row schema = { 0 };

	buf_add_str(&sql, "CREATE TABLE nssPublic (id");
	for (size_t i = 0; i < ARRAY_LEN(columns); i++)
		for (uint32_t type = columns[i].first; type <= columns[i].last; type++)
			buf_printf(&sql, ", a%x", type);
	buf_add_char(&sql, ')');
	memcpy(page, header, sizeof(header));
	strcpy(page, "SQLite format 3");
	row_add(&schema, TYPE_TEXT, LITERAL("table"));
	row_add(&schema, TYPE_TEXT, LITERAL("nssPublic"));
	row_add(&schema, TYPE_TEXT, LITERAL("nssPublic"));
	row_add_number(&schema, 2); /* The table's page. */
	row_add(&schema, TYPE_TEXT, buf_bytes(&sql));
	page_add_row(page, FILE_HEADER_BYTES, &schema);
}

static void row_add_attribute(struct row *row, const struct attribute *attribute, uint32_t type)
{
	while (attribute->value.len && attribute->type != type)
		attribute++;
	if (attribute->value.len)
		row_add(row, TYPE_BLOB, attribute->value);
	else
		buf_add_char(&row->types, 0); /* NULL */
}

static void add_object(char *page, char id, const struct attribute *attributes)
{
	struct row row = { 0 };

	row_add_number(&row, id);
	for (size_t i = 0; i < ARRAY_LEN(columns); i++)
		for (uint32_t type = columns[i].first; type <= columns[i].last; type++)
			row_add_attribute(&row, attributes, type);
	page_add_row(page, 0, &row);
}

static void write_objects(char *page, struct bytes der, struct bytes name, struct bytes serial)
{
	unsigned char hash[SHA_DIGEST_LENGTH];

	SHA1((const unsigned char *)der.data, der.len, hash);

	const struct attribute certificate[] = {
		{ CKA_CLASS, CKO_CERTIFICATE },
		{ CKA_TOKEN, LITERAL("\1") },
		{ CKA_PRIVATE, LITERAL("\0") },
		{ CKA_LABEL, LITERAL("sbsh") },
		{ CKA_VALUE, der },
		{ CKA_CERTIFICATE_TYPE, CKC_X_509 },
		{ CKA_ISSUER, name },
		{ CKA_SERIAL_NUMBER, serial },
		{ CKA_SUBJECT, name },
		{ 0 },
	};
	const struct attribute trust[] = {
		{ CKA_CLASS, CKO_NSS_TRUST },
		{ CKA_TOKEN, LITERAL("\1") },
		{ CKA_PRIVATE, LITERAL("\0") },
		{ CKA_ISSUER, name },
		{ CKA_SERIAL_NUMBER, serial },
		{ CKA_TRUST_SERVER_AUTH, CKT_NSS_TRUSTED_DELEGATOR },
		{ CKA_TRUST_CLIENT_AUTH, CKT_NSS_MUST_VERIFY_TRUST },
		{ CKA_TRUST_CODE_SIGNING, CKT_NSS_MUST_VERIFY_TRUST },
		{ CKA_TRUST_EMAIL_PROTECTION, CKT_NSS_MUST_VERIFY_TRUST },
		{ CKA_TRUST_STEP_UP_APPROVED, LITERAL("\0") },
		{ CKA_CERT_SHA1_HASH, { (const char *)hash, sizeof(hash) } },
		{ 0 },
	};

	add_object(page, 1, certificate);
	add_object(page, 2, trust);
}

void nss_database_make(const X509 *authority, struct buf *out)
{
	unsigned char *parts[3] = { 0 };
	int der_len = i2d_X509(authority, &parts[0]);
	int name_len = i2d_X509_NAME(X509_get_subject_name(authority), &parts[1]);
	int serial_len = i2d_ASN1_INTEGER(X509_get0_serialNumber(authority), &parts[2]);
	char pages[2][PAGE_BYTES] = { 0 };

	if (der_len <= 0 || name_len <= 0 || serial_len <= 0)
		out_of_memory();
	write_first_page(pages[0]);
	write_objects(pages[1], (struct bytes){ (char *)parts[0], (size_t)der_len },
	              (struct bytes){ (char *)parts[1], (size_t)name_len },
	              (struct bytes){ (char *)parts[2], (size_t)serial_len });
	buf_add(out, pages, sizeof(pages));
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		OPENSSL_free(parts[i]);
}
