#include "ctl/image/manifest.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/image/store.h"
#include "policy/file/fault.h"

#define DOCKER_LIST "manifest.json"
#define OCI_INDEX "index.json"
#define JSON_BYTES_MAX (4UL * 1024 * 1024)
#define DOCUMENTS_MAX 1000
#define INDEX_DEPTH_MAX 8

#ifdef __aarch64__
#define ARCHITECTURE "arm64"
#define BASE_VARIANT "v8"
#else
#define ARCHITECTURE "amd64"
#define BASE_VARIANT "v1"
#endif

struct search {
	int dir_fd;
	unsigned documents;
	SHA2_CTX last_hash; /* Of the document that was loaded last. */
	json_t *found;      /* Images for this machine, each as an item of DOCKER_LIST. */
};

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static bool has(int dir_fd, const char *name)
{
	return faccessat(dir_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool manifest_present(int dir_fd)
{
	return (has(dir_fd, DOCKER_LIST) || has(dir_fd, OCI_INDEX)) && !has(dir_fd, "usr") &&
	       !has(dir_fd, "bin");
}

int manifest_open_blob(int dir_fd, const char *path, struct error *err)
{
	int fd = dir_open(dir_fd, path, O_RDONLY, RESOLVE_BENEATH);

	if (fd == -EXDEV)
		return error_msg(err, "%.300s leads outside the archive", path);
	if (fd == -ENOENT)
		return error_msg(err, "the archive lacks %.300s; save the image again, whole",
		                 path);
	return fd < 0 ? error_set(err, -fd, "cannot open the archive's %.300s", path) : fd;
}

/* As in blobs/sha256/HEX, HEX.json and sha256:HEX. */
bool manifest_stated_digest(const char *path, char ret_digest[DIGEST_SIZE])
{
	const char *hex = text_after(path_name(path), DIGEST_PREFIX) ?: path_name(path);
	size_t len = strspn(hex, "0123456789abcdef");

	if (len != 2UL * SHA256_DIGEST_LENGTH || (hex[len] && !streq(hex + len, ".json")))
		return false;
	snprintf(ret_digest, DIGEST_SIZE, DIGEST_PREFIX "%.64s", hex);
	return true;
}

int manifest_check_digest(const char *path, SHA2_CTX *hash, const char *digest, struct error *err)
{
	char actual[DIGEST_SIZE];

	digest_finish(hash, actual);
	if (streq(actual, digest))
		return 0;
	return error_msg(
		err, "%.300s does not match its digest; the archive is damaged, so get it again",
		path);
}

static int load(struct search *search, const char *path, json_t **ret_json, struct error *err)
{
	auto_close int fd = manifest_open_blob(search->dir_fd, path, err);
	auto_buf struct buf text = { 0 };
	char stated[DIGEST_SIZE];
	json_error_t fault;
	SHA2_CTX hash;

	TRY(fd);
	if (++search->documents > DOCUMENTS_MAX)
		return error_msg(err,
		                 "the archive has more than %d manifests; save one image alone",
		                 DOCUMENTS_MAX);

	int result = fd_read_all(fd, JSON_BYTES_MAX, &text);

	if (result < 0)
		return error_set(err, -result, "cannot read the archive's %.300s", path);
	SHA256Init(&hash);
	SHA256Update(&hash, (const uint8_t *)buf_str(&text), text.len);
	search->last_hash = hash;
	if (manifest_stated_digest(path, stated))
		TRY(manifest_check_digest(path, &hash, stated, err));
	*ret_json = json_loadb(buf_str(&text), text.len, 0, &fault);
	return *ret_json ? 0
	                 : error_msg(err, "the archive's %.300s is not JSON: %s", path, fault.text);
}

/* A platform, or a configuration, which has the same keys. */
static bool suits_machine(const json_t *platform)
{
	const char *variant = text_at(platform, "variant");

	return streq(text_at(platform, "os"), "linux") &&
	       streq(text_at(platform, "architecture"), ARCHITECTURE) &&
	       (!*variant || streq(variant, BASE_VARIANT));
}

static int offer(struct search *search, json_t *item, struct error *err)
{
	json_auto_t *config = NULL;

	TRY(load(search, text_at(item, "Config"), &config, err));
	if (suits_machine(config))
		json_array_append(search->found, item);
	return 0;
}

static int search_docker_list(struct search *search, struct error *err)
{
	json_auto_t *list = NULL;

	TRY(load(search, DOCKER_LIST, &list, err));
	for (size_t i = 0; i < json_array_size(list); i++)
		TRY(offer(search, json_array_get(list, i), err));
	return 0;
}

/* Appends the path of what a descriptor describes. */
static int add_blob_path(const json_t *descriptor, json_t *paths, struct error *err)
{
	const char *digest = text_at(descriptor, "digest");
	char stated[DIGEST_SIZE];

	if (!manifest_stated_digest(digest, stated) || !streq(digest, stated))
		return error_msg(err, "the archive has the digest '%.80s', which is no SHA-256",
		                 digest);
	return json_array_append_new(
		paths, json_sprintf("blobs/sha256/%s", digest + strlen(DIGEST_PREFIX)));
}

static int offer_oci(struct search *search, const json_t *manifest, json_t *tags, struct error *err)
{
	const json_t *layers = json_object_get(manifest, "layers");
	json_auto_t *config = json_array();
	json_auto_t *paths = json_array();

	TRY(add_blob_path(json_object_get(manifest, "config"), config, err));
	for (size_t i = 0; i < json_array_size(layers); i++)
		TRY(add_blob_path(json_array_get(layers, i), paths, err));

	json_auto_t *item = json_pack("{sO sO sO}", "Config", json_array_get(config, 0), "Layers",
	                              paths, "RepoTags", tags);

	return offer(search, item, err);
}

/* Other platforms' blobs may be absent. Within a nested index, the first match counts. */
static int follow(struct search *search, const json_t *descriptor, json_t *tags, unsigned depth,
                  struct error *err)
{
	const json_t *platform = json_object_get(descriptor, "platform");
	size_t before = json_array_size(search->found);
	json_auto_t *path = json_array();
	json_auto_t *document = NULL;

	if (platform && !suits_machine(platform))
		return 0;
	if (depth > INDEX_DEPTH_MAX)
		return error_msg(err, "the archive's indexes nest more than %d deep",
		                 INDEX_DEPTH_MAX);
	TRY(add_blob_path(descriptor, path, err));
	TRY(load(search, json_string_value(json_array_get(path, 0)), &document, err));
	if (json_object_get(document, "config"))
		return offer_oci(search, document, tags, err);

	const json_t *inner = json_object_get(document, "manifests");

	for (size_t i = 0; i < json_array_size(inner) && json_array_size(search->found) == before;
	     i++)
		TRY(follow(search, json_array_get(inner, i), tags, depth + 1, err));
	return 0;
}

static int search_oci_index(struct search *search, struct error *err)
{
	json_auto_t *index = NULL;

	TRY(load(search, OCI_INDEX, &index, err));

	const json_t *descriptors = json_object_get(index, "manifests");

	for (size_t i = 0; i < json_array_size(descriptors); i++) {
		const json_t *descriptor = json_array_get(descriptors, i);
		const json_t *notes = json_object_get(descriptor, "annotations");
		json_auto_t *tags = json_array();

		json_array_append(tags, json_object_get(notes, "io.containerd.image.name"));
		json_array_append(tags,
		                  json_object_get(notes, "org.opencontainers.image.ref.name"));
		TRY(follow(search, descriptor, tags, 0, err));
	}
	return 0;
}

/* Also lists the item's tags in all. */
static bool is_tagged(const json_t *item, const char *name, struct buf *all)
{
	const json_t *tags = json_object_get(item, "RepoTags");
	auto_free char *wanted = store_link_name(name);
	bool found = false;

	for (size_t i = 0; i < json_array_size(tags); i++) {
		const char *tag = json_string_value(json_array_get(tags, i)) ?: "";
		auto_free char *offered = store_link_name(tag);

		buf_printf(all, "%s%s", all->len ? ", " : "", tag);
		found |= streq(offered, wanted);
	}
	return found;
}

static const json_t *choose(const json_t *found, const char *name, struct error *err)
{
	const json_t *first = json_array_get(found, 0);
	auto_buf struct buf tags = { 0 };
	bool alike = true;

	for (size_t i = 0; i < json_array_size(found); i++) {
		const json_t *item = json_array_get(found, i);

		if (is_tagged(item, name, &tags))
			return item;
		alike &= streq(text_at(item, "Config"), text_at(first, "Config"));
	}
	if (!first)
		error_format(err, 0,
		             "the archive has no image for linux/" ARCHITECTURE
		             "; save one for that platform");
	else if (!alike)
		error_format(
			err, 0,
			"the archive has several images (%.500s); import one under its tag, or "
			"save it alone",
			buf_str(&tags));
	return alike ? first : NULL;
}

int manifest_read(int dir_fd, const char *name, struct manifest *manifest, struct error *err)
{
	json_auto_t *found = json_array();
	struct search search = { .dir_fd = dir_fd, .found = found };

	/* Docker writes both, and only its own list is sure to name every layer. */
	TRY(has(dir_fd, DOCKER_LIST) ? search_docker_list(&search, err)
	                             : search_oci_index(&search, err));

	const json_t *item = choose(found, name, err);
	const json_t *layers = json_object_get(item, "Layers");

	if (!item)
		return -EINVAL;
	for (size_t i = 0; i < json_array_size(layers); i++)
		strv_add(&manifest->layers, json_string_value(json_array_get(layers, i)) ?: "");
	TRY(load(&search, text_at(item, "Config"), &manifest->config, err));
	digest_finish(&search.last_hash, manifest->id);
	return 0;
}

void manifest_free(struct manifest *manifest)
{
	json_decref(manifest->config);
	strv_free(&manifest->layers);
}
