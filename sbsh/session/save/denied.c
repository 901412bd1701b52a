#include "session/save/denied.h"

#include "base/text.h"
#include "container/hide/glob.h"

void denied_add_link_targets(struct strv *denied, const char *workspace)
{
	for (size_t i = 0, count = denied->len; i < count; i++) {
		const char *glob = text_after(denied->items[i], "**/") ?: denied->items[i];
		const char *rest = glob + glob_literal_len(glob);

		while (*rest && *rest != '/' && rest > glob)
			rest--;

		auto_free char *path = xstrndup(glob, (size_t)(rest - glob));
		auto_free char *absolute = xasprintf("%s/%s", workspace, path);
		auto_free char *real = xrealpath(absolute);
		const char *target = real ? path_below(real, workspace) : NULL;

		if (target && *target && !streq(target, path))
			hide_add(denied, target, rest);
	}
}

bool denied_lies_beyond(const struct strv *denied, const char *path)
{
	for (size_t i = 0; i < denied->len; i++) {
		char *glob = denied->items[i];
		const char *first_name = text_after(glob, "**/") ?: glob;
		auto_glob_rests struct glob_rests rests = { 0 };

		glob_rests_at(&(struct strv){ &glob, 1, 1 }, path, &rests);
		for (size_t j = 0; j < rests.len; j++)
			if (rests.items[j] > first_name)
				return true;
	}
	return false;
}
