#include "container/image/home_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/image/agent_settings.h"
#include "container/image/git_identity.h"
#include "container/image/settings_file.h"
#include "container/ssh_agent.h"
#include "policy/tool_settings.h"
#include "wire/home_files.h"

#define PNPM_SETTINGS_OF ".npmrc" /* Listing this file brings pnpm's settings. */
#define STORE_KEY "storeDir"

struct home_files {
	struct buf home;    /* See wire/home_files.h. */
	struct strv in_etc; /* Each path is followed by its text. */
	struct git_identity git;
};

static void home_files_free(struct home_files *files)
{
	buf_free(&files->home);
	strv_free(&files->in_etc);
	git_identity_free(&files->git);
}

#define auto_home_files __attribute__((cleanup(home_files_free)))

static void add_entry(struct home_files *files, enum home_file_kind kind, const char *name,
                      const char *text)
{
	pack_u32(&files->home, kind);
	pack_str(&files->home, name);
	pack_str(&files->home, text);
}

static void add_to_etc(struct home_files *files, const char *path, const char *text)
{
	if (strv_contains(&files->in_etc, path))
		return;
	strv_add(&files->in_etc, path);
	strv_add(&files->in_etc, text);
}

static void add_settings(struct home_files *files, const struct tool_settings *settings,
                         const char *path)
{
	auto_free char *text = settings_file_read(path, files->git.hidden);
	auto_buf struct buf shown = { 0 };
	const char *workspace = files->git.profile->workspace;

	tool_settings_filter(settings, text ?: "", &shown);
	if (settings->format == SETTINGS_CODEX) {
		auto_free char *whole = agent_settings_codex(buf_str(&shown), workspace);

		add_to_etc(files, INSIDE_CODEX_SETTINGS, whole);
	} else if (streq(settings->name, HOME_CLAUDE_STATE)) {
		auto_free char *whole = agent_settings_claude_state(buf_str(&shown), workspace);

		add_entry(files, HOME_FILE_JSON, settings->name, whole);
		files->git.further_rule = "**/" CLAUDE_LOCAL_SETTINGS;
	} else if (shown.len > 0 && settings->name[0] == '/') {
		add_to_etc(files, settings->name, shown.data);
	} else if (shown.len > 0) {
		add_entry(files,
		          settings->format == SETTINGS_JSON ? HOME_FILE_JSON : HOME_FILE_TEXT,
		          settings->name, shown.data);
	}
}

static void add_item(struct home_files *files, const char *name, const char *path)
{
	const struct tool_settings *settings = tool_settings_find(name);

	if (!settings)
		add_entry(files, HOME_FILE_LINK, name, path);
	else if (settings->format == SETTINGS_GIT)
		git_identity_read(&files->git, path);
	else if (settings->format == SETTINGS_GIT_IGNORE)
		git_identity_default_ignore(&files->git, path);
	else
		add_settings(files, settings, path);
}

/* The file is YAML or JSON, and its path ends in the version of the store's layout. */
char *home_files_pnpm_store(const struct profile *profile)
{
	auto_free char *path = xasprintf("%s/node_modules/.modules.yaml", profile->workspace);
	auto_free char *text =
		profile->home_items.len > 0 ? settings_file_read(path, &(struct strv){ 0 }) : NULL;
	const char *key = text ? strstr(text, STORE_KEY) : NULL;

	if (!key)
		return NULL;

	const char *value = key + strlen(STORE_KEY) + strspn(key + strlen(STORE_KEY), "\"': ");
	auto_free char *store = xstrndup(value, strcspn(value, "\"'\r\n"));

	if (store[0] != '/' || strstr(store, "/../"))
		return NULL;
	*strrchr(store, '/') = '\0';
	return strcasestr(path_name(store), "store") || strstr(store, "pnpm") ? take_ptr(&store)
	                                                                      : NULL;
}

/* Left to itself, pnpm would make a store at the top of the workspace's mount. */
static void add_pnpm_settings(struct home_files *files, const struct profile *profile)
{
	auto_free char *used = home_files_pnpm_store(profile);
	const char *store = used ?: INSIDE_HOME "/.local/share/pnpm/store";
	auto_free char *ini = xasprintf("store-dir=%s\n", store);
	auto_free char *yaml = xasprintf(STORE_KEY ": '%s'\n", store);

	add_entry(files, HOME_FILE_TEXT, ".config/pnpm/rc", ini);
	add_entry(files, HOME_FILE_TEXT, ".config/pnpm/config.yaml", yaml);
	if (used)
		add_entry(files, HOME_FILE_DIRECTORY, path_name(INSIDE_PNPM_STORE), "");
}

static void gather(const struct profile *profile, const struct strv *hidden,
                   struct home_files *files)
{
	const struct strv *items = &profile->home_items;

	files->git = (struct git_identity){ .profile = profile, .hidden = hidden };
	for (size_t i = 0; i + 1 < items->len; i += 2) {
		add_item(files, items->items[i], items->items[i + 1]);
		if (streq(items->items[i], PNPM_SETTINGS_OF))
			add_pnpm_settings(files, profile);
	}
	git_identity_finish(&files->git);
}

void home_files_fingerprint(const struct profile *profile, struct buf *out)
{
	auto_home_files struct home_files files = { 0 };

	gather(profile, &(struct strv){ 0 }, &files);
	pack_bytes(out, files.home.data, files.home.len);
	pack_strv(out, &files.in_etc);
	pack_str(out, buf_str(&files.git.settings));
	pack_str(out, files.git.ignore_rules ?: "");
}

static int write_to_etc(const char *path, const char *text)
{
	auto_free char *dir = xstrndup(path + 1, (size_t)(path_name(path) - path) - 2);

	TRY(dir_create(AT_FDCWD, dir, 0755));
	return file_create(AT_FDCWD, path + 1, 0644, text);
}

static int write_files(const struct home_files *files)
{
	for (size_t i = 0; i < files->in_etc.len; i += 2)
		TRY(write_to_etc(files->in_etc.items[i], files->in_etc.items[i + 1]));
	if (files->git.ignore_rules)
		TRY(file_create(AT_FDCWD, &INSIDE_GIT_IGNORE[1], 0644, files->git.ignore_rules));
	TRY(git_settings_add(buf_str(&files->git.settings)));

	auto_close int fd =
		open(&INSIDE_HOME_FILES[1], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	return fd < 0 ? -errno : fd_write_all(fd, files->home.data, files->home.len);
}

int home_files_lay_out(const struct container_spec *spec, struct error *err)
{
	auto_home_files struct home_files files = { 0 };

	if (spec->profile->home_items.len == 0)
		return 0;
	gather(spec->profile, &spec->hide->globs, &files);

	int result = write_files(&files);

	return result < 0 ? error_set(err, -result, "cannot make the settings of `toolchains`") : 0;
}
