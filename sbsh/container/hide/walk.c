#include "container/hide/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/credentials.h"
#include "container/hide/hide.h"
#include "policy/hide_default.h"

#define LISTING_BYTES (32UL * 1024)
#define HISTORY_FILES ".bash_history,.zsh_history"
#define LOGIN_FILES ".profile,.bash_profile,.bash_logout,.bashrc,.zshrc,.zprofile,.cshrc,.login"
#define DEPTH_MAX 500
/* More files than this with one extension are data, of which only key-like names are read. */
#define NEUTRAL_FILES_MAX 100

struct dir {
	const char *path;
	int fd;
	unsigned depth;
	enum default_scope scope;
	struct glob_rests hidden;
	struct glob_rests kept;
	struct buf listing; /* Of struct dirent64. */
	size_t file_count;
	struct strv data_extensions;
	bool has_dot_files;
	bool has_git;
};

static void dir_free(struct dir *dir)
{
	fd_close(&dir->fd);
	glob_rests_free(&dir->hidden);
	glob_rests_free(&dir->kept);
	buf_free(&dir->listing);
	strv_free(&dir->data_extensions);
}

#define auto_dir __attribute__((cleanup(dir_free)))

static char *join(const struct dir *dir, const char *name)
{
	struct buf path = { 0 };

	buf_add_str(&path, dir->path);
	buf_add_char(&path, '/');
	buf_add_str(&path, name);
	return buf_take(&path);
}

static int add_found(struct hide_walk *walk, const struct dir *dir, const char *name)
{
	strv_push(walk->found, join(dir, name));
	return 0;
}

static bool is_tracked(struct hide_walk *walk, const char *path)
{
	bool answer = git_tracks(&walk->tracked, path);

	hide_stamps_add_answer(walk->stamps, path, true, answer);
	return answer;
}

bool hide_is_virtualenv(int dir_fd, const char *name)
{
	static const char *const markers[] = { "pyvenv.cfg", "bin/activate", "conda-meta" };

	for (size_t i = 0; i < ARRAY_LEN(markers); i++) {
		auto_free char *path = xasprintf("%s/%s", name, markers[i]);

		if (faccessat(dir_fd, path, F_OK, AT_EACCESS) == 0)
			return true;
	}
	return false;
}

/* Root is refused only by a server that takes it for nobody, and the account may fare better. */
static bool agent_may_succeed(const struct dir *dir, const char *name, int mode)
{
	return geteuid() == 0 || faccessat(dir->fd, name, mode, AT_EACCESS) == 0;
}

/* What cannot be examined is hidden, if the agent could get at it. mode is what that takes. */
static int on_failure(struct hide_walk *walk, const struct dir *dir, const char *name, int mode,
                      int errnum, struct error *err)
{
	bool is_denied = errnum == EACCES || errnum == EPERM;
	struct stat st;

	walk->stamps->is_complete = false;
	if (is_denied && walk->is_final)
		return agent_may_succeed(dir, name, mode) ? add_found(walk, dir, name) : 0;
	/* The walk goes on, to look up the homes that the view's maker could not recognise. */
	if (is_denied) {
		if (fstatat(dir->fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0)
			homes_add_owner(&walk->homes, st.st_uid);
		walk->was_denied = true;
		return 0;
	}
	/* Something is mounted there, or holds a lease on the file. */
	if (errnum == EXDEV || errnum == EAGAIN)
		return add_found(walk, dir, name);
	if (hide_is_dead_end(errnum))
		return 0;
	return error_set(err, errnum, "cannot tell what to hide in %s/%s", dir->path, name);
}

static struct dirent64 *next_entry(const struct dir *dir, size_t *at)
{
	while (*at < dir->listing.len) {
		struct dirent64 *entry = (void *)(dir->listing.data + *at);

		*at += entry->d_reclen;
		if (entry->d_name[0] != '.' ||
		    (!streq(entry->d_name, ".") && !streq(entry->d_name, "..")))
			return entry;
	}
	return NULL;
}

static unsigned char type_of(const struct dir *dir, const char *name)
{
	struct stat st;

	return fstatat(dir->fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ? DT_UNKNOWN
	                                                            : IFTODT(st.st_mode);
}

static int list(struct hide_walk *walk, struct dir *dir)
{
	static char chunk[LISTING_BYTES];
	ssize_t got;

	for (size_t at = 0; (got = getdents64(dir->fd, chunk, sizeof(chunk))) > 0;) {
		buf_add(&dir->listing, chunk, (size_t)got);
		for (struct dirent64 *entry; (entry = next_entry(dir, &at));) {
			if (walk->names_left == 0)
				return -E2BIG;
			walk->names_left--;
			if (entry->d_type == DT_UNKNOWN)
				entry->d_type = type_of(dir, entry->d_name);
			dir->file_count += entry->d_type == DT_REG;
			dir->has_dot_files |= entry->d_name[0] == '.';
		}
	}
	return got < 0 && errno != ENOENT ? -errno : 0;
}

static bool has_entry(const struct dir *dir, const char *name)
{
	size_t at = 0;

	for (const struct dirent64 *entry; (entry = next_entry(dir, &at));)
		if (*entry->d_name == *name && streq(entry->d_name, name))
			return true;
	return false;
}

static bool has_listed_entry(const struct dir *dir, const char *names)
{
	size_t at = 0;

	for (const struct dirent64 *entry; (entry = next_entry(dir, &at));)
		if (*entry->d_name == '.' && text_lists(names, entry->d_name))
			return true;
	return false;
}

static bool is_home(struct hide_walk *walk, const struct dir *dir)
{
	struct stat st;

	if (!dir->has_dot_files)
		return false;
	/* A shell's history marks the copy of a home, or that of an account unknown here. */
	if (has_listed_entry(dir, HISTORY_FILES) && !has_entry(dir, ".git"))
		return true;
	/* The supervisor cannot have looked up a home that lies beneath a closed directory. */
	if (!walk->knows_owners &&
	    has_listed_entry(dir, has_entry(dir, ".git") ? HISTORY_FILES : LOGIN_FILES))
		return true;
	return fstat(dir->fd, &st) < 0 || homes_include(&walk->homes, dir->path, st.st_uid);
}

static bool is_git_dir(const struct dir *dir)
{
	return has_entry(dir, "HEAD") && has_entry(dir, "objects") && has_entry(dir, "config");
}

/* A cache, or packages that Conda, Go or Composer has installed. */
static bool is_generated(const struct dir *dir)
{
	return has_entry(dir, "CACHEDIR.TAG") || has_entry(dir, "conda-meta") ||
	       (streq(path_name(dir->path), "vendor") &&
	        (has_entry(dir, "modules.txt") || has_entry(dir, "autoload.php")));
}

/* What a directory within a project turns out to be, by its entries. */
static enum default_scope refine_scope(struct hide_walk *walk, const struct dir *dir)
{
	if (is_home(walk, dir))
		return SCOPE_HOME;
	if (is_git_dir(dir))
		return SCOPE_NAMES;
	/* One package, as Cargo or Hex has unpacked it. Cargo checks that no file is missing. */
	if (dir->depth > 0 && dir->has_dot_files &&
	    (has_entry(dir, ".cargo-checksum.json") || has_entry(dir, ".cargo-ok") ||
	     (has_entry(dir, ".hex") && has_entry(dir, "hex_metadata.config"))))
		return SCOPE_NOTHING;
	return dir->depth > 0 && is_generated(dir) ? SCOPE_NAMES : SCOPE_PROJECT;
}

/* Whether the default hides a name here, whatever it holds and whether or not git tracks it. */
static bool is_hidden_by_place(const struct dir *dir, const char *name)
{
	if (dir->scope == SCOPE_ALL)
		return true;
	if (dir->scope < SCOPE_PROJECT || (*name != '.' && dir->scope != SCOPE_HOME))
		return false;
	/* snap holds the dot-files of Ubuntu's packaged programs. */
	if (dir->scope == SCOPE_HOME)
		return *name == '.' ? !text_lists(HOME_DOT_FILES_SHOWN, name) : streq(name, "snap");
	return dir->depth == 0 && text_lists(ALWAYS_HIDDEN_AT_TOP, name) &&
	       !(streq(name, ".env") && hide_is_virtualenv(dir->fd, name));
}

static const char *extension_of(const char *name)
{
	return strrchr(name + 1, '.') ?: "";
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void find_data_extensions(struct dir *dir)
{
	auto_free const char **all = xreallocarray(NULL, dir->file_count, sizeof(*all));
	size_t len = 0;
	size_t at = 0;

	for (const struct dirent64 *entry; (entry = next_entry(dir, &at));)
		if (entry->d_type == DT_REG)
			all[len++] = extension_of(entry->d_name);
	qsort(all, len, sizeof(*all), compare_texts);
	for (size_t i = 0, first = 0; i < len; i++) {
		if (!streq(all[i], all[first]))
			first = i;
		if (i - first == NEUTRAL_FILES_MAX)
			strv_add(&dir->data_extensions, all[i]);
	}
}

static int visit_file(struct hide_walk *walk, const struct dir *dir, const char *name,
                      struct error *err)
{
	enum credential_name kind = credential_file_name(dir->path, name);
	auto_buf struct buf content = { 0 };

	if (dir->scope == SCOPE_UNTRACKED && !credential_is_template(name))
		kind = NAME_CREDENTIAL;

	/* An includeIf in the home often names such a file, in a directory of projects. */
	bool is_git_config = *name == '.' && text_after(name, ".gitconfig");
	bool is_harmless =
		kind == NAME_HARMLESS || (dir->scope == SCOPE_NAMES && kind < NAME_KEY) ||
		(kind == NAME_NEUTRAL && strv_contains(&dir->data_extensions, extension_of(name)));

	if (is_harmless && !is_git_config)
		return 0;

	auto_free char *path = join(dir, name);

	if (!dir->has_git)
		git_tracked_skip_dir_of(&walk->tracked, path);
	if (git_tracks(&walk->tracked, path)) {
		hide_stamps_add_answer(walk->stamps, path, dir->has_git, true);
		return 0;
	}
	if (is_git_config)
		strv_add(walk->repositories, path);
	if (is_harmless)
		return 0;
	if (kind != NAME_CREDENTIAL)
		hide_stamps_add(walk->stamps, path, -1);

	int result = kind == NAME_CREDENTIAL ? 0 : credential_read(dir->fd, name, &content);

	if (result < 0)
		return on_failure(walk, dir, name, R_OK, -result, err);
	/* A harmless file stays in sight whether or not git comes to track it. */
	if (!credential_judge(kind, buf_bytes(&content)))
		return 0;
	hide_stamps_add_answer(walk->stamps, path, dir->has_git, false);
	return add_found(walk, dir, name);
}

static bool leads_to_kept(const struct glob_rests *kept)
{
	for (size_t i = 0; i < kept->len; i++)
		if (!glob_starts_at_any_depth(kept->items[i]))
			return true;
	return false;
}

static char *resolve(struct hide_walk *walk, const char *link)
{
	hide_stamps_add(walk->stamps, link, -1);
	return xrealpath(link);
}

/* A link that is named as a credential tells what its target is, as in a directory of dotfiles. */
static void visit_link(struct hide_walk *walk, const struct dir *dir, const char *name)
{
	if (credential_file_name(dir->path, name) != NAME_CREDENTIAL &&
	    !credential_is_dir_name(dir->path, name))
		return;

	auto_free char *path = join(dir, name);
	auto_free char *target = resolve(walk, path);
	auto_glob_rests struct glob_rests kept = { 0 };

	if (!target || hide_is_virtualenv(dir->fd, name) ||
	    credential_is_template(path_name(target)))
		return;
	glob_rests_at(walk->kept, target, &kept);
	if (!leads_to_kept(&kept) && !path_below(dir->path, target) &&
	    !hide_covers(walk->shown, target) && !is_tracked(walk, target))
		strv_push(walk->found, take_ptr(&target));
}

/* A symlink must stay a symlink in the overlay, so the globs go on where it really leads. */
static void follow_link(struct hide_walk *walk, const struct dir *dir, const char *name)
{
	auto_free char *path = join(dir, name);
	auto_free char *target = NULL;

	for (size_t i = 0; i < dir->hidden.len; i++) {
		const char *rest = dir->hidden.items[i];
		auto_glob_rests struct glob_rests below = { 0 };

		/* ** alone crosses no link, so each glob that is added is shorter than its source.
		 */
		while (text_after(rest, "**/"))
			rest += strlen("**/");
		glob_rests_step(&(struct glob_rests){ &rest, 1 }, name, &below);
		for (size_t j = 0; j < below.len; j++) {
			auto_free char *glob = xasprintf("/%s", below.items[j]);

			if (below.items[j] > rest && (target || (target = resolve(walk, path))))
				hide_add(walk->linked, target, glob);
		}
	}
}

static enum default_scope scope_below(const struct dir *dir, const char *name)
{
	if (dir->scope < SCOPE_PROJECT || credential_is_dependency_dir(dir->path, name))
		return SCOPE_NOTHING;
	if (*name == '.' && text_lists(".git .hg .svn", name))
		return SCOPE_NAMES;
	if (dir->scope == SCOPE_UNTRACKED ||
	    (credential_is_dir_name(dir->path, name) && !hide_is_virtualenv(dir->fd, name)))
		return SCOPE_UNTRACKED;
	return SCOPE_PROJECT;
}

static int walk_dir(struct hide_walk *walk, struct dir *dir, struct error *err);

static bool is_literal(const char *rest)
{
	return glob_literal_len(rest) >= strcspn(rest, "/");
}

static bool needs_listing(const struct dir *dir)
{
	for (size_t i = 0; i < dir->hidden.len; i++)
		if (!is_literal(dir->hidden.items[i]))
			return true;
	return dir->scope != SCOPE_NOTHING;
}

static int open_flags(const struct dir *dir)
{
	return O_DIRECTORY | O_NOFOLLOW | (needs_listing(dir) ? O_RDONLY : O_PATH);
}

static int visit_dir(struct hide_walk *walk, const struct dir *dir, const char *name,
                     struct error *err)
{
	auto_free char *path = join(dir, name);
	auto_dir struct dir below = { .path = path, .fd = -1, .depth = dir->depth + 1 };

	/* It may yet become a virtualenv. */
	if (text_after(name, ".env"))
		hide_stamps_add(walk->stamps, path, -1);
	glob_rests_step(&dir->hidden, name, &below.hidden);
	if (dir->scope != SCOPE_NOTHING && !glob_rests_step(&dir->kept, name, &below.kept))
		below.scope = is_hidden_by_place(dir, name) ? SCOPE_ALL : scope_below(dir, name);
	if (!leads_to_kept(&below.kept) &&
	    (below.scope == SCOPE_ALL ||
	     (below.scope == SCOPE_UNTRACKED && !is_tracked(walk, path))))
		return add_found(walk, dir, name);
	if (below.scope == SCOPE_NOTHING && below.hidden.len == 0)
		return 0;
	if (below.depth > DEPTH_MAX)
		return error_msg(
			err, "%.200s... is more than %d directories deep; name its top in `hide`",
			path, DEPTH_MAX);
	below.fd = dir_open(dir->fd, name, open_flags(&below),
	                    walk->crosses_mounts ? 0 : RESOLVE_NO_XDEV);
	if (below.fd < 0)
		return on_failure(walk, dir, name, X_OK, -below.fd, err);
	return walk_dir(walk, &below, err);
}

static bool is_kept(const struct dir *dir, const char *name, unsigned char type)
{
	auto_glob_rests struct glob_rests below = { 0 };
	struct stat st;

	return dir->scope == SCOPE_NOTHING ||
	       glob_rests_step(&dir->kept, name, type == DT_LNK ? &below : NULL) ||
	       (leads_to_kept(&below) && fstatat(dir->fd, name, &st, 0) == 0 &&
	        S_ISDIR(st.st_mode));
}

static int visit(struct hide_walk *walk, const struct dir *dir, const char *name,
                 unsigned char type, struct error *err)
{
	if (type == DT_LNK && !is_kept(dir, name, type))
		visit_link(walk, dir, name);
	if (glob_rests_step(&dir->hidden, name, NULL))
		return add_found(walk, dir, name);
	if (type == DT_DIR)
		return visit_dir(walk, dir, name, err);
	if (type == DT_LNK)
		follow_link(walk, dir, name);
	if (is_kept(dir, name, type))
		return 0;
	if (is_hidden_by_place(dir, name))
		return add_found(walk, dir, name);
	return type == DT_REG ? visit_file(walk, dir, name, err) : 0;
}

/* A whole name is hidden even if it is absent now: the host may create it while a command runs. */
static int visit_literals(struct hide_walk *walk, const struct dir *dir, struct error *err)
{
	auto_strv struct strv ways = { 0 };
	bool is_listed = needs_listing(dir);

	for (size_t i = 0; i < dir->hidden.len; i++) {
		const char *rest = dir->hidden.items[i];

		if (is_literal(rest) && !strchr(rest, '/'))
			add_found(walk, dir, rest);
		else if (!is_listed)
			strv_push(&ways, xstrndup(rest, strcspn(rest, "/")));
	}
	strv_sort_unique(&ways);
	for (size_t i = 0; i < ways.len; i++) {
		unsigned char type = type_of(dir, ways.items[i]);

		TRY(type == DT_UNKNOWN ? on_failure(walk, dir, ways.items[i], F_OK, errno, err)
		                       : visit(walk, dir, ways.items[i], type, err));
	}
	return 0;
}

static int walk_dir(struct hide_walk *walk, struct dir *dir, struct error *err)
{
	hide_stamps_add(walk->stamps, dir->path, dir->fd);

	int result = needs_listing(dir) ? list(walk, dir) : 0;
	size_t at = 0;

	if (result < 0)
		return error_set(err, -result, "cannot tell what to hide in %s", dir->path);
	if (dir->scope == SCOPE_PROJECT)
		dir->scope = refine_scope(walk, dir);
	if (dir->scope >= SCOPE_PROJECT && dir->file_count > NEUTRAL_FILES_MAX)
		find_data_extensions(dir);
	if ((dir->has_git = dir->has_dot_files && has_entry(dir, ".git")))
		strv_push(walk->repositories, join(dir, ".git"));
	if (is_git_dir(dir))
		strv_add(walk->repositories, dir->path);
	TRY(visit_literals(walk, dir, err));
	for (const struct dirent64 *entry; (entry = next_entry(dir, &at));)
		TRY(visit(walk, dir, entry->d_name, entry->d_type, err));
	return 0;
}

int hide_walk(struct hide_walk *walk, const char *path, int fd, enum default_scope scope,
              struct error *err)
{
	auto_dir struct dir top = { .path = path, .fd = -1 };
	struct stat st;

	top.scope = hide_covers(walk->shown, path) ? SCOPE_NOTHING : scope;
	glob_rests_at(walk->hidden, path, &top.hidden);
	glob_rests_at(walk->kept, path, &top.kept);
	top.fd = dir_open(fd, ".", open_flags(&top), 0);
	if (top.fd < 0 && fstat(fd, &st) == 0)
		homes_add_owner(&walk->homes, st.st_uid);
	if (top.fd < 0)
		return error_set(err, -top.fd, "cannot tell what to hide in %s", path);
	walk->was_denied = false;
	TRY(walk_dir(walk, &top, err));
	return walk->was_denied ? error_set(err, EACCES, "cannot tell what to hide in %s", path)
	                        : 0;
}

void hide_walk_free(struct hide_walk *walk)
{
	homes_free(&walk->homes);
	git_tracked_free(&walk->tracked);
}
