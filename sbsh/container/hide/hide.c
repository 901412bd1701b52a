#include "container/hide/hide.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "container/hide/walk.h"
#include "container/views.h"
#include "policy/hide_default.h"

/* The list travels in messages, and each path takes a whiteout for every command. */
#define FOUND_MAX 50000
#define FOUND_BYTES_MAX (4UL * 1024 * 1024)

struct search {
	struct hide_spec *spec;
	struct strv tops;  /* Canonical, as far as the caller can tell. */
	struct strv views; /* Those and the toolchains. */
	struct strv shown;
	struct strv kept;
	struct strv linked;
	struct strv failed; /* The views that the caller cannot read to the end. */
	struct hide_walk walk;
};

static void search_free(struct search *search)
{
	strv_free(&search->tops);
	strv_free(&search->views);
	strv_free(&search->shown);
	strv_free(&search->kept);
	strv_free(&search->linked);
	strv_free(&search->failed);
	hide_walk_free(&search->walk);
}

#define auto_search __attribute__((cleanup(search_free)))

bool hide_is_dead_end(int errnum)
{
	return errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP || errnum == EACCES ||
	       errnum == ENAMETOOLONG;
}

/* Adds an absolute glob, and its form behind each symlink among its literal directories. */
static void add_resolved(struct strv *globs, const char *path, const char *glob)
{
	auto_free char *whole = xasprintf("%s%s", path, glob);
	const char *end = whole + strlen(path) + glob_literal_len(glob);

	hide_add(globs, path, glob);
	for (const char *slash = whole;
	     *slash && (slash = strchr(slash + 1, '/')) && slash < end;) {
		auto_free char *dir = xstrndup(whole, (size_t)(slash - whole));
		auto_free char *real = xrealpath(dir);

		if (!real)
			return;
		if (streq(real, dir))
			continue;

		auto_free char *literal = xasprintf("%s%.*s", real, (int)(end - slash), slash);

		hide_add(globs, literal, end);
	}
}

static void add_patterns(const struct search *search, const struct strv *patterns,
                         struct strv *globs)
{
	const char *own_home = getenv("HOME") ?: "";
	auto_strv struct strv relative = { 0 };

	for (size_t i = 0; i < patterns->len; i++) {
		const char *pattern = patterns->items[i];

		if (text_after(pattern, "//")) {
			add_resolved(globs, "", pattern + 1);
		} else if (text_after(pattern, "~/")) {
			add_resolved(globs, search->spec->home, pattern + 1);
			if (own_home[0] == '/' && own_home[1])
				add_resolved(globs, own_home, pattern + 1);
		} else {
			strv_add(&relative, pattern);
		}
	}
	for (size_t i = 0; i < search->tops.len; i++)
		hide_add_relative(globs, search->tops.items[i], &relative);
}

static void add_views(struct search *search, const struct strv *spelled, struct strv *canonical)
{
	for (size_t i = 0; i < spelled->len; i++) {
		char *path = xrealpath(spelled->items[i]) ?: xstrdup(spelled->items[i]);

		strv_push(canonical, path);
		hide_add(&search->kept, path, "");
		if (!streq(path, spelled->items[i]))
			add_resolved(&search->kept, spelled->items[i], "");
	}
}

static bool is_at_or_above(const struct strv *globs, const char *path)
{
	auto_glob_rests struct glob_rests rests = { 0 };
	bool covers = glob_rests_at(globs, path, &rests);

	for (size_t i = 0; i < rests.len; i++)
		covers |= !glob_starts_at_any_depth(rests.items[i]);
	return covers;
}

/* As globs, these are hidden before they exist, and stay out of patches. */
static void add_fixed_names(struct search *search)
{
	const char *workspace = search->tops.items[0];

	for (const char *at = ALWAYS_HIDDEN_AT_TOP; *at; at += strspn(at, ", ")) {
		size_t len = strcspn(at, ",");
		auto_free char *path = xasprintf("%s/%.*s", workspace, (int)len, at);

		at += len;
		if (!is_at_or_above(&search->shown, path) &&
		    !(streq(path_name(path), ".env") && hide_is_virtualenv(AT_FDCWD, path)))
			hide_add(&search->spec->globs, path, "");
	}
}

/* source, if given, is a view as its maker has found it. */
static void search_begin(struct search *search, struct hide_spec *spec, const char *source)
{
	*search = (struct search){
		.spec = spec,
		.walk = { .hidden = &spec->globs,
		          .shown = &search->shown,
		          .kept = &search->kept,
		          .is_final = source || geteuid() == spec->uid,
		          .knows_owners = !source,
		          .crosses_mounts = spec->crosses_mounts,
		          .names_left = spec->names_max,
		          .found = &spec->found,
		          .repositories = &spec->repositories,
		          .linked = &search->linked,
		          .stamps = &spec->stamps,
		          .homes.own = spec->home,
		          .tracked.dir_fd = AT_FDCWD },
	};
	add_views(search, &spec->tops, &search->tops);
	add_views(search, &spec->toolchains, &search->views);
	if (source && !strv_contains(&search->views, source))
		strv_add(&search->tops, source);
	strv_add_all(&search->views, &search->tops);
	strv_sort_unique(&search->views);
	add_patterns(search, &spec->shown, &search->shown);
	strv_add_all(&search->kept, &search->shown);
	strv_add_all(&spec->globs, &spec->withheld);
	add_patterns(search, &spec->patterns, &spec->globs);
	add_fixed_names(search);
	strv_sort_unique(&spec->globs);
}

static int walk_view(struct search *search, const char *path, int fd, bool with_default,
                     struct error *err)
{
	enum default_scope scope = strv_contains(&search->tops, path) ? SCOPE_PROJECT : SCOPE_NAMES;
	int result = hide_walk(&search->walk, path, fd, with_default ? scope : SCOPE_NOTHING, err);

	if (result != -E2BIG)
		return result;
	return error_msg(err,
	                 "%s is too large to search for what must be hidden (over %zu names); name "
	                 "its large directories in `hide`, or in `show` if they hold no "
	                 "credentials, or choose a smaller workspace or mount",
	                 path, search->spec->names_max);
}

/* Has the next walk apply only the globs that symlinks have added. Returns whether there are any.
 */
static bool take_linked(struct search *search, struct strv *next)
{
	strv_free(next);
	strv_sort_unique(&search->linked);
	for (size_t i = 0; i < search->linked.len; i++)
		if (!strv_contains(&search->spec->globs, search->linked.items[i]))
			strv_add(next, search->linked.items[i]);
	strv_free(&search->linked);
	strv_add_all(&search->spec->globs, next);
	search->walk.hidden = next;
	return next->len > 0;
}

static int search_end(struct hide_spec *spec, struct error *err)
{
	size_t bytes = 0;

	strv_sort_unique(&spec->globs);
	strv_sort_unique(&spec->found);
	strv_sort_unique(&spec->repositories);
	for (size_t i = 0; i < spec->found.len; i++)
		bytes += strlen(spec->found.items[i]);
	if (spec->found.len <= FOUND_MAX && bytes <= FOUND_BYTES_MAX)
		return 0;
	return error_msg(err,
	                 "too many paths are hidden one by one (the limit is %d, in 4 MiB), such "
	                 "as %s; name their directories in `hide`",
	                 FOUND_MAX, spec->found.items[spec->found.len / 2]);
}

/* What cannot be a view, or is out of the caller's reach, is left to the maker of the views. */
static int try_view(struct search *search, const char *path, bool with_default, struct error *err)
{
	auto_close int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0 && errno == ENOTDIR) {
		hide_stamps_add(search->walk.stamps, path, -1);
		return 0;
	}

	int result = fd < 0 || views_is_reserved(path)
	                     ? -EACCES
	                     : walk_view(search, path, fd, with_default, err);

	if (result != -EACCES)
		return result;
	strv_add(&search->failed, path);
	search->walk.stamps->is_complete = false;
	return 0;
}

static bool holds_any(const char *dir, const struct strv *paths)
{
	for (size_t i = 0; i < paths->len; i++)
		if (path_below(paths->items[i], dir))
			return true;
	return false;
}

static void add_edit_globs(const struct search *search)
{
	const char *workspace = search->tops.items[0];
	auto_strv struct strv globs = { 0 };

	add_patterns(search, &search->spec->edit_patterns, &globs);
	if (hide_covers(&globs, workspace))
		strv_add(&search->spec->edit_globs, "*");
	hide_list_below(&globs, workspace, &search->spec->edit_globs);
}

/* Where the rules' paths lead depends on the host's symlinks. */
static void begin_whole_search(struct search *search, struct hide_spec *spec)
{
	search_begin(search, spec, NULL);
	if (spec->edit_patterns.len > 0)
		add_edit_globs(search);
	pack_strv(&spec->resolved_rules, &spec->globs);
	pack_strv(&spec->resolved_rules, &spec->edit_globs);
	pack_strv(&spec->resolved_rules, &search->tops);
	pack_strv(&spec->resolved_rules, &search->kept);
}

void hide_resolve_edit_globs(struct hide_spec *spec)
{
	auto_search struct search search;

	begin_whole_search(&search, spec);
}

bool hide_is_current(const struct hide_spec *searched, struct hide_spec *fresh)
{
	auto_search struct search search;

	begin_whole_search(&search, fresh);
	return buf_equal(&searched->resolved_rules, &fresh->resolved_rules) &&
	       hide_stamps_hold(&searched->stamps);
}

static void keep_homes(const struct search *search, struct strv *ret_homes)
{
	const struct strv *known = &search->walk.homes.canonical;

	for (size_t i = 0; i < known->len; i++)
		for (size_t j = 0; j < search->views.len; j++)
			if (path_below(known->items[i], search->views.items[j]))
				strv_add(ret_homes, known->items[i]);
	strv_sort_unique(ret_homes);
}

int hide_search(struct hide_spec *spec, struct error *err)
{
	auto_strv struct strv next = { 0 };
	auto_search struct search search;

	begin_whole_search(&search, spec);
	if (spec->takes_stamps)
		hide_stamps_begin(&spec->stamps);
	hide_stamps_add(&spec->stamps, "/etc/passwd", -1); /* It says what is a home. */
	for (bool is_first = true; is_first || take_linked(&search, &next); is_first = false)
		for (size_t i = 0; i < search.views.len; i++)
			TRY(try_view(&search, search.views.items[i], is_first, err));
	for (size_t i = 0; i < search.views.len; i++)
		if (!holds_any(search.views.items[i], &search.failed))
			strv_add(&spec->searched, search.views.items[i]);
	keep_homes(&search, &spec->homes);
	spec->names_listed = spec->names_max - search.walk.names_left;
	return search_end(spec, err);
}

/* For a view that the supervisor could not read, as on NFS. */
static int search_one(const struct hide_spec *spec, const char *source, int source_fd,
                      struct hide_spec *own, struct error *err)
{
	auto_strv struct strv next = { 0 };
	auto_search struct search search;

	strv_add_all(&own->tops, &spec->tops);
	strv_add_all(&own->toolchains, &spec->toolchains);
	strv_add_all(&own->patterns, &spec->patterns);
	strv_add_all(&own->shown, &spec->shown);
	strv_add_all(&own->withheld, &spec->globs);
	own->home = spec->home;
	own->names_max = spec->names_max;
	own->crosses_mounts = spec->crosses_mounts;
	search_begin(&search, own, source);
	strv_add_all(&search.walk.homes.canonical, &spec->homes);
	/* No container takes such a view, and views_open() says why. */
	if (views_is_reserved(source))
		return 0;
	for (bool is_first = true; is_first || take_linked(&search, &next); is_first = false)
		TRY(walk_view(&search, source, source_fd, is_first, err));
	/* The walk has left out the views within this one. */
	for (size_t i = 0; i < search.views.len; i++)
		if (path_below(search.views.items[i], source) &&
		    !streq(search.views.items[i], source))
			TRY(try_view(&search, search.views.items[i], true, err));
	return search_end(own, err);
}

/* The layer has its own copy of a whiteout's directory, which would show a closed one as open. */
static bool is_within_reach(int source_fd, const char *path)
{
	auto_free char *dir = xasprintf("%.*s.", (int)(path_name(path) - path), path);

	/* That call changes nothing, and tells whose rights files are met with. */
	return setfsuid((uid_t)-1) == 0 || faccessat(source_fd, dir, X_OK, AT_EACCESS) == 0 ||
	       errno != EACCES;
}

int hide_find_with_repositories(const struct hide_spec *spec, const char *source, int source_fd,
                                struct strv *found, struct strv *repositories, struct error *err)
{
	auto_hide_spec struct hide_spec own = { 0 };

	if (spec->crosses_mounts || !strv_contains(&spec->searched, source)) {
		TRY(search_one(spec, source, source_fd, &own, err));
		spec = &own;
	}
	for (size_t i = 0; i < spec->found.len; i++) {
		const char *below = path_below(spec->found.items[i], source);

		if (below && *below && is_within_reach(source_fd, below))
			strv_add(found, below);
	}
	for (size_t i = 0; i < spec->repositories.len; i++) {
		const char *below = path_below(spec->repositories.items[i], source);

		if (below)
			strv_add(repositories, below);
	}
	return 0;
}

int hide_find(const struct hide_spec *spec, const char *source, int source_fd, struct strv *found,
              struct error *err)
{
	auto_strv struct strv repositories = { 0 };

	return hide_find_with_repositories(spec, source, source_fd, found, &repositories, err);
}

void hide_pack_rules(const struct hide_spec *spec, struct buf *out)
{
	pack_strv(out, &spec->tops);
	pack_strv(out, &spec->patterns);
	pack_strv(out, &spec->withheld);
	pack_strv(out, &spec->toolchains);
	pack_strv(out, &spec->shown);
	pack_str(out, spec->home ?: "");
	pack_u32(out, spec->uid);
	pack_u64(out, spec->names_max);
}

void hide_unpack_rules(struct reader *in, struct hide_spec *spec)
{
	reader_strv(in, &spec->tops);
	reader_strv(in, &spec->patterns);
	reader_strv(in, &spec->withheld);
	reader_strv(in, &spec->toolchains);
	reader_strv(in, &spec->shown);
	spec->home = reader_str(in);
	spec->uid = reader_u32(in);
	spec->names_max = reader_u64(in);
}

void hide_pack_results(const struct hide_spec *spec, struct buf *out)
{
	pack_strv(out, &spec->globs);
	pack_strv(out, &spec->searched);
	pack_strv(out, &spec->found);
	pack_strv(out, &spec->repositories);
	pack_strv(out, &spec->edit_globs);
	pack_strv(out, &spec->homes);
}

void hide_unpack_results(struct reader *in, struct hide_spec *spec)
{
	reader_strv(in, &spec->globs);
	reader_strv(in, &spec->searched);
	reader_strv(in, &spec->found);
	reader_strv(in, &spec->repositories);
	reader_strv(in, &spec->edit_globs);
	reader_strv(in, &spec->homes);
}

void hide_spec_free(struct hide_spec *spec)
{
	strv_free(&spec->tops);
	strv_free(&spec->patterns);
	strv_free(&spec->withheld);
	strv_free(&spec->toolchains);
	strv_free(&spec->shown);
	strv_free(&spec->globs);
	strv_free(&spec->searched);
	strv_free(&spec->found);
	strv_free(&spec->repositories);
	buf_free(&spec->resolved_rules);
	hide_stamps_free(&spec->stamps);
	strv_free(&spec->edit_patterns);
	strv_free(&spec->edit_globs);
	strv_free(&spec->homes);
}
