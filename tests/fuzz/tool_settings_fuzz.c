/*
 * Any text as a tool's settings and as a package database. What is shown of a file of keys is never
 * longer than the file, and no content matches the digest of a path that has none.
 */
#include "base/text.h"
#include "container/image/package_digests.h"
#include "fuzz.h"
#include "policy/tool_settings.h"

static void check_settings(const char *name, const char *text)
{
	const struct tool_settings *settings = tool_settings_find(name);
	auto_buf struct buf shown = { 0 };

	tool_settings_filter(settings, text, &shown);
	require(settings->format != SETTINGS_KEYS || shown.len <= strlen(text) + 1);
}

static void check_digests(const char *text)
{
	struct package_digests digests = { 0 };

	package_digests_add_dpkg(&digests, text);
	package_digests_add_ucf(&digests, text, "/etc");
	package_digests_sort(&digests);
	require(package_digests_name(&digests, "/etc/a") ||
	        !package_digests_match(&digests, "/etc/a", (struct bytes){ "a", 1 }));
	package_digests_free(&digests);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = {
		".npmrc",           ".pip/pip.conf",      ".config/uv/uv.toml",   ".condarc",
		".m2/settings.xml", ".codex/config.toml", ".claude/settings.json"
	};
	auto_free char *text = xstrndup((const char *)data, size);

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		check_settings(names[i], text);
	check_digests(text);
	return 0;
}
