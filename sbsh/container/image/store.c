#include "container/image/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"

#define OPEN_TRIES 20

void store_list(struct strv *stores)
{
	const char *data = geteuid() == 0 ? NULL : getenv("XDG_DATA_HOME");
	const char *home = geteuid() == 0 ? NULL : getenv("HOME");

	if (data && data[0] == '/')
		strv_push(stores, xasprintf("%s/sbsh/images", data));
	else if (home && home[0] == '/')
		strv_push(stores, xasprintf("%s/.local/share/sbsh/images", home));
	strv_add(stores, SYSTEM_STORE);
}

char *store_link_name(const char *image)
{
	char *name = xstrdup(image);
	char *tag = strrchr(name, ':');

	if (tag && streq(tag, ":latest"))
		*tag = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '+';
	return name;
}

char *store_find(const char *image)
{
	auto_free char *name = store_link_name(image);
	auto_strv struct strv stores = { 0 };
	char *tree = NULL;

	store_list(&stores);
	for (size_t i = 0; i < stores.len && !tree; i++) {
		auto_free char *link = xasprintf("%s/%s", stores.items[i], name);

		tree = realpath(link, NULL);
	}
	return tree;
}

bool store_has(const char *image)
{
	auto_free char *tree = store_find(image);

	return tree != NULL;
}

/* Unlike flock(), this lets no mere reader keep others out. */
int store_lock_facts(int fd, short type)
{
	struct flock lock = { .l_type = type, .l_whence = SEEK_SET };

	return fcntl(fd, F_OFD_SETLK, &lock) < 0 ? -errno : 0;
}

/* Opens and locks the facts of the image's present tree. */
static int pin(const char *image, char **ret_tree)
{
	auto_free char *tree = store_find(image);

	if (!tree)
		return -errno;

	auto_free char *path = xasprintf("%s/" STORE_FACTS, tree);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	int result = fd < 0 ? -errno : store_lock_facts(fd, F_RDLCK);
	struct stat st;

	if (result < 0)
		return result;
	if (fstat(fd, &st) < 0 || st.st_nlink == 0 ||
	    faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) < 0)
		return -ENOENT;
	*ret_tree = take_ptr(&tree);
	return take_fd(&fd);
}

/* A relative or empty entry of a search path would let the workspace supply code. */
static char *absolute_dirs(const char *path)
{
	auto_free char *dirs = xstrdup(path);
	struct buf kept = { 0 };

	for (char *rest = dirs, *dir; (dir = strsep(&rest, ":"));)
		if (dir[0] == '/')
			buf_printf(&kept, "%s%s", kept.len ? ":" : "", dir);
	return buf_take(&kept);
}

static bool sets_path(const struct profile *profile)
{
	for (size_t i = 0; i < profile->env.len; i++)
		if (text_after(profile->env.items[i], "PATH="))
			return true;
	return false;
}

/* The image's directories take the place of the usual ones, which follow those of `toolchains`. */
static void adopt_path(struct profile *profile, const char *image_path)
{
	auto_free char *dirs = absolute_dirs(image_path);

	if (!*dirs || sets_path(profile))
		return;

	const char *usual = profile->options->path;
	auto_free char *path =
		xasprintf("%.*s%s", (int)(strlen(usual) - strlen(IMAGE_PATH)), usual, dirs);

	ruleset_set_path(profile->rules, path);
}

static void adopt_variable(struct profile *profile, const char *entry)
{
	auto_free char *name = xstrndup(entry, strcspn(entry, "="));
	auto_free char *dirs = absolute_dirs(text_after(entry + strlen(name), "=") ?: "");

	/* The image could say as much in its ld.so.conf. */
	if (streq(name, "LD_LIBRARY_PATH") && *dirs)
		strv_push(&profile->image_env, xasprintf("%s=%s", name, dirs));
	if (!profile_guards_variable(name))
		strv_add(&profile->image_env, entry);
}

static void adopt_variables(struct profile *profile, const json_t *env)
{
	const char *path = "";

	for (size_t i = 0; i < json_array_size(env); i++) {
		const char *entry = json_string_value(json_array_get(env, i)) ?: "";

		path = text_after(entry, "PATH=") ?: path;
		adopt_variable(profile, entry);
	}
	adopt_path(profile, path);
}

static int no_image(const char *image, int errnum, struct error *err)
{
	if (errnum != ENOENT)
		return error_set(err, errnum, "cannot open the image %s", image);
	return error_msg(err,
	                 "no image %s has been imported; run `sbshctl image import %s FILE`, or "
	                 "see `sbshctl image list`",
	                 image, image);
}

int store_open_image(struct profile *profile, struct error *err)
{
	auto_free char *tree = NULL;
	auto_close int fd = -ENOENT;

	if (!backend_traits[profile->backend].image_is_on_host || streq(profile->image, HOST_IMAGE))
		return 0;
	/* An import may replace the tree between its look-up and its lock. */
	for (int i = 0; i < OPEN_TRIES && (fd == -ENOENT || fd == -EAGAIN); i++)
		fd = pin(profile->image, &tree);
	if (fd < 0)
		return no_image(profile->image, -fd, err);

	auto_buf struct buf text = { 0 };
	json_auto_t *facts = fd_read_all(fd, STORE_FACTS_MAX, &text) < 0
	                             ? NULL
	                             : json_loads(buf_str(&text), 0, NULL);
	const json_t *env = json_object_get(facts, "env");

	if (!json_is_array(env))
		return error_msg(err, "the image %s is damaged; import it again", profile->image);
	adopt_variables(profile, env);
	profile->image_root = xasprintf("%s/" STORE_ROOT, tree);
	profile->image_lock_fd = take_fd(&fd);
	return 0;
}
