#include "container/hide/homes.h"

#include <fcntl.h>
#include <string.h>

#include "base/fd.h"

#define PASSWD_BYTES_MAX (64UL * 1024 * 1024)

static void add_home(struct homes *homes, const char *spelled)
{
	char *path = spelled && *spelled == '/' ? xrealpath(spelled) : NULL;

	if (path)
		strv_push(&homes->canonical, path);
}

void homes_add_owner(struct homes *homes, uid_t owner)
{
	for (size_t at = 0; at < homes->owners.len; at += sizeof(owner))
		if (memcmp(homes->owners.data + at, &owner, sizeof(owner)) == 0)
			return;
	buf_add(&homes->owners, &owner, sizeof(owner));
	add_home(homes, homes_look_up(owner));
}

/* By the text alone, since a look at each home could wake an automounter. */
static bool is_in_passwd(const struct homes *homes, const char *path)
{
	size_t len = strlen(path);
	const char *text = buf_str(&homes->passwd);

	for (const char *at = text; (at = strstr(at, path)); at++) {
		const char *end = at + len + (at[len] == '/');

		if (at > text && at[-1] == ':' && *end == ':')
			return true;
	}
	return false;
}

bool homes_include(struct homes *homes, const char *path, uid_t owner)
{
	if (!homes->is_loaded) {
		homes->is_loaded = true;
		die_if_short(-file_read(AT_FDCWD, "/etc/passwd", PASSWD_BYTES_MAX, &homes->passwd));
		add_home(homes, homes->own);
		add_home(homes, getenv("HOME"));
	}
	homes_add_owner(homes, owner);
	return strv_contains(&homes->canonical, path) || is_in_passwd(homes, path);
}

void homes_free(struct homes *homes)
{
	buf_free(&homes->passwd);
	strv_free(&homes->canonical);
	buf_free(&homes->owners);
}
