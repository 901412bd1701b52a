#include "wire/changed_files.h"

#include <string.h>

void changed_files_merge(struct changed_files *files, const struct changed_files *more)
{
	size_t bytes = 0;

	files->count += more->count;
	files->is_incomplete |= more->is_incomplete;
	for (size_t i = 0; i < files->paths.len; i++)
		bytes += strlen(files->paths.items[i]);
	for (size_t i = 0; i < more->paths.len; i++) {
		const char *path = more->paths.items[i];

		if (strv_contains(&files->paths, path)) {
			files->count--;
		} else if (files->paths.len < CHANGED_PATHS_MAX &&
		           bytes + strlen(path) <= CHANGED_PATHS_BYTES_MAX) {
			bytes += strlen(path);
			strv_add(&files->paths, path);
		}
	}
}

void changed_files_pack(const struct changed_files *files, struct buf *out)
{
	pack_u64(out, files->count);
	pack_strv(out, &files->paths);
	pack_u32(out, files->is_incomplete);
}

void changed_files_unpack(struct reader *in, struct changed_files *files)
{
	auto_changed_files struct changed_files sent = { .count = reader_u64(in) };

	reader_strv(in, &sent.paths);
	sent.is_incomplete = reader_u32(in);
	if (reader_finish(in))
		changed_files_merge(files, &sent);
}

void changed_files_free(struct changed_files *files)
{
	strv_free(&files->paths);
	*files = (struct changed_files){ 0 };
}
