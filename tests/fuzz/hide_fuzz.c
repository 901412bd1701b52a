/* A pattern of `hide`, a path and a file's content, with a newline after each of the first two. */
#include "base/text.h"
#include "container/hide/credentials.h"
#include "container/hide/glob.h"
#include "fuzz.h"

static char *take_line(struct bytes *rest)
{
	struct bytes line = fuzz_take_until(rest, '\n');

	return xstrndup(line.data, line.len < 200 ? line.len : 200);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes rest = { (const char *)data, size };
	auto_strv struct strv globs = { 0 };
	auto_strv struct strv own = { 0 };

	strv_push(&globs, take_line(&rest));

	auto_free char *path = take_line(&rest);
	auto_free char *below = xasprintf("%s/name", path);

	/* What is hidden hides all below it, and any path can be spelled as a glob. */
	require(!hide_covers(&globs, path) || hide_covers(&globs, below));
	hide_add(&own, path, "");
	require(hide_covers(&own, path));
	(void)credential_file_name("/project", path_name(path));
	/* A private key is one under any name that is read. */
	require(!credential_judge(NAME_NEUTRAL, rest) ||
	        (credential_judge(NAME_KEY, rest) && credential_judge(NAME_SETTINGS, rest)));
	return 0;
}
