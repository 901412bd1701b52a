#include "init/home_json.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/aside.h"
#include "base/error.h"
#include "base/fd.h"
#include "wire/home_files.h"

#define JSON_BYTES_MAX (16UL * 1024 * 1024)
/* Claude Code knows a key by its end. */
#define KEY_END_BYTES 20
#define APPROVED_KEYS_MAX 16

/* A missing file is an empty object. NULL for anything else that is no object. */
static json_t *load(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	auto_buf struct buf text = { 0 };

	if (fd < 0)
		return errno == ENOENT ? json_object() : NULL;
	if (fd_read_all(fd, JSON_BYTES_MAX, &text) < 0)
		return NULL;

	json_auto_t *object = json_loads(buf_str(&text), 0, NULL);

	return json_is_object(object) ? json_incref(object) : NULL;
}

/* Another command of the session may be reading the file. */
static int store(const char *path, const json_t *object)
{
	auto_free char *text = json_dumps(object, JSON_INDENT(2));
	auto_free char *suffix = aside_name();
	auto_free char *aside = xasprintf("%s%s", path, suffix);
	int result = text ? file_create(AT_FDCWD, aside, 0600, text) : -ENOMEM;

	if (result == 0 && rename(aside, path) < 0)
		result = -errno;
	if (result < 0)
		unlink(aside);
	return result;
}

static void take_changes(json_t *settings, json_t *before, json_t *now)
{
	const char *key;
	json_t *value;

	json_object_foreach(before, key, value)
		if (!json_object_get(now, key))
			json_object_del(settings, key);
	json_object_foreach(now, key, value)
		if (!json_equal(value, json_object_get(before, key)))
			json_object_set(settings, key, value);
}

int home_json_follow(const char *path, const char *text)
{
	auto_free char *given_path = xasprintf("%s" HOME_JSON_GIVEN, path);
	json_auto_t *before = access(path, F_OK) == 0 ? load(given_path) : json_object();
	json_auto_t *now = json_loads(text, 0, NULL);

	if (json_equal(before, now))
		return 0;

	json_auto_t *settings = load(path);

	if (!settings || !now)
		return -EBADMSG;
	take_changes(settings, before, now);
	TRY(store(path, settings));
	return store(given_path, now);
}

int home_json_approve_key(const char *path, const char *key)
{
	json_auto_t *state = load(path);
	json_t *earlier =
		json_object_get(json_object_get(state, "customApiKeyResponses"), "approved");
	json_auto_t *approved =
		json_pack("[s]", key + strlen(key) - MIN(strlen(key), KEY_END_BYTES));

	if (!state || !approved)
		return -EBADMSG;
	for (size_t i = 0; i < MIN(json_array_size(earlier), APPROVED_KEYS_MAX - 1); i++)
		json_array_append(approved, json_array_get(earlier, i));
	json_object_set_new(state, "customApiKeyResponses",
	                    json_pack("{s:O,s:[]}", "approved", approved, "rejected"));
	return store(path, state);
}
