/* The files that have changed while a command ran, on their way from the session to `end`. */
#pragma once

#include "base/pack.h"

#define CHANGED_PATHS_MAX 100
#define CHANGED_PATHS_BYTES_MAX (32UL << 10)

/* A zeroed struct is empty. */
struct changed_files {
	uint64_t count;
	struct strv paths;  /* The first of them. Those in the workspace are relative. */
	bool is_incomplete; /* The session has directories that it does not look into. */
};

/* Adds the paths that fit. A file that is past the list may be counted twice. */
void changed_files_merge(struct changed_files *files, const struct changed_files *more);
void changed_files_pack(const struct changed_files *files, struct buf *out);
/* Merges what it reads, if the input has anything left. */
void changed_files_unpack(struct reader *in, struct changed_files *files);
void changed_files_free(struct changed_files *files);

#define auto_changed_files __attribute__((cleanup(changed_files_free)))
