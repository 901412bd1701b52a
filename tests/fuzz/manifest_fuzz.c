/*
 * An image's archive, with a document on each line and the index last. @N stands for the digest of
 * line N. The image that is chosen is for Linux, and is known by the digest of one of the
 * documents.
 */
#include "ctl/image/manifest.h"

#include "base/dir.h"
#include "base/text.h"
#include "fuzz.h"

#define DOCUMENTS_MAX 10

static void fill_in(struct bytes line, const struct strv *digests, struct buf *out)
{
	for (size_t at = 0; at < line.len; at++) {
		bool is_mark = line.data[at] == '@' && at + 1 < line.len &&
		               (size_t)(line.data[at + 1] - '0') < digests->len;

		if (is_mark)
			buf_add_str(out, digests->items[line.data[++at] - '0']);
		else
			buf_add_char(out, line.data[at]);
	}
}

static void put_blob(const struct buf *document, struct strv *digests)
{
	char hex[SHA256_DIGEST_STRING_LENGTH];
	auto_free char *path =
		xasprintf("blobs/sha256/%s",
	                  SHA256Data((const uint8_t *)buf_str(document), document->len, hex));

	fuzz_put(path, buf_bytes(document));
	strv_add(digests, hex);
}

static void put_archive(struct bytes input, struct strv *digests)
{
	auto_buf struct buf document = { 0 };

	while (input.len > 0 && digests->len < DOCUMENTS_MAX) {
		buf_free(&document);
		fill_in(fuzz_take_until(&input, '\n'), digests, &document);
		put_blob(&document, digests);
	}
	(void)dir_remove(fuzz_dir_fd(), "manifest.json");
	fuzz_put(*buf_str(&document) == '[' ? "manifest.json" : "index.json", buf_bytes(&document));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_manifest struct manifest manifest = { 0 };
	auto_strv struct strv digests = { 0 };
	struct error err = { "" };

	put_archive((struct bytes){ (const char *)data, size }, &digests);
	if (manifest_read(fuzz_dir_fd(), "a:1", &manifest, &err) == 0) {
		require(streq(json_string_value(json_object_get(manifest.config, "os")), "linux"));
		require(strv_contains(&digests, manifest.id + strlen(DIGEST_PREFIX)));
	} else {
		require(err.text[0]);
	}
	(void)dir_remove(fuzz_dir_fd(), "blobs");
	(void)dir_remove(fuzz_dir_fd(), "index.json");
	return 0;
}
