#include "container/hide/cache.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "container/hide/tree_watch.h"
#include "container/overlay.h"
#include "wire/runner.h"

/* No watch tells that the name service has moved a home. */
#define AGE_MAX_MS (10ULL * 60 * 1000)

static void pack_key(const struct hide_spec *spec, struct buf *out)
{
	hide_pack_rules(spec, out);
	pack_bytes(out, spec->resolved_rules.data, spec->resolved_rules.len);
}

static int store(const struct hide_spec *spec, const struct hide_cache_facts *facts)
{
	auto_close int fd = memfd_create("sbsh-hidden", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	auto_buf struct buf key = { 0 };
	auto_buf struct buf out = { 0 };

	pack_key(spec, &key);
	pack_u64(&out, facts->id);
	pack_u32(&out, facts->watches_tree);
	pack_u64(&out, clock_deadline(AGE_MAX_MS));
	pack_bytes(&out, key.data, key.len);
	pack_bytes(&out, buf_str(&spec->stamps.files), spec->stamps.files.len);
	hide_pack_results(spec, &out);
	pack_bytes(&out, buf_str(&spec->stamps.dirs), spec->stamps.dirs.len);
	if (fd < 0 || fd_write_all(fd, out.data, out.len) < 0 ||
	    fcntl(fd, F_ADD_SEALS, CONFIG_SEALS) < 0)
		return -1;
	return take_fd(&fd);
}

/* The stamps vouch that the path leads to the directory that was searched. */
static bool watch_workspace(const struct hide_spec *spec, struct tree_watch *watch)
{
	auto_close int fd = open(spec->tops.items[0], O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && tree_watch_add_tree(watch, fd) == 0 && hide_stamps_hold(&spec->stamps);
}

/* A part of the workspace would only use up the watches of other accounts. */
static bool watch_search_alone(struct hide_spec *spec, struct tree_watch *watch)
{
	spec->stamps.is_watched = false;
	tree_watch_close(watch);
	*watch = tree_watch_open();
	return hide_stamps_watch(&spec->stamps, &spec->searched, watch);
}

struct hide_cache_facts hide_cache_make(struct hide_spec *spec, bool wants_tree,
                                        struct hide_cache *ret_cache)
{
	const struct hide_cache_facts none = { 0 };

	if (!spec->stamps.is_complete || spec->names_listed < TREE_WATCH_NAMES_MIN ||
	    overlay_any_has_mounts(&spec->searched))
		return none;

	auto_tree_watch struct tree_watch watch = tree_watch_open();

	/* This comes before the long walk, since it may fail for every command. */
	if (spec->stamps.dir_count > watch.watches_left ||
	    !hide_stamps_watch(&spec->stamps, &spec->searched, &watch))
		return none;

	const struct hide_cache_facts facts = { clock_us(),
		                                wants_tree && watch_workspace(spec, &watch) };

	if (wants_tree && !facts.watches_tree && !watch_search_alone(spec, &watch))
		return none;
	*ret_cache = (struct hide_cache){ store(spec, &facts), take_fd(&watch.fd) };
	return ret_cache->results_fd < 0 ? none : facts;
}

static struct hide_cache_facts unpack(struct reader in, int watch_fd, struct hide_spec *spec)
{
	struct hide_cache_facts facts = { 0 };
	auto_buf struct buf key = { 0 };

	hide_resolve_edit_globs(spec);
	pack_key(spec, &key);
	strv_free(&spec->globs);
	strv_free(&spec->edit_globs);
	facts.id = reader_u64(&in);
	facts.watches_tree = reader_u32(&in);

	bool is_young = clock_ms_until(reader_u64(&in)) > 0;
	bool has_same_rules = bytes_equal(reader_bytes(&in), buf_bytes(&key));
	struct bytes files = reader_bytes(&in);

	spec->stamps = (struct hide_stamps){ .is_complete = true,
		                             .is_watched = true,
		                             .watch_fd = watch_fd };
	buf_add(&spec->stamps.files, files.data, files.len);
	hide_unpack_results(&in, spec);

	struct bytes dirs = reader_bytes(&in);
	bool holds = reader_finish(&in) && is_young && has_same_rules &&
	             hide_stamps_hold(&spec->stamps) && tree_watch_is_quiet(watch_fd) &&
	             !overlay_any_has_mounts(&spec->searched);

	/* Only a spec that is checked again later needs these. */
	if (spec->takes_stamps)
		buf_add(&spec->stamps.dirs, dirs.data, dirs.len);
	spec->stamps.is_complete = spec->takes_stamps;
	return holds ? facts : (struct hide_cache_facts){ 0 };
}

/* It is mapped, so that the stamps of a large tree cost nothing where they are not read. */
struct hide_cache_facts hide_cache_load(const struct hide_cache *cache, struct hide_spec *spec)
{
	struct hide_cache_facts facts = { 0 };
	struct stat st;

	if (fstat(cache->results_fd, &st) < 0)
		return facts;

	size_t len = (size_t)st.st_size;
	void *packed = mmap(NULL, len, PROT_READ, MAP_PRIVATE, cache->results_fd, 0);

	if (packed == MAP_FAILED)
		return facts;
	facts = unpack(reader_of(packed, len), cache->watch_fd, spec);
	munmap(packed, len);
	return facts;
}

void hide_cache_close(struct hide_cache *cache)
{
	fd_close(&cache->results_fd);
	fd_close(&cache->watch_fd);
}
