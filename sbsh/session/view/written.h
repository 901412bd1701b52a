/* Which files have changed since the last call of mirror_list_written(). */
#pragma once

#include "base/strv.h"
#include "session/view/node.h"

struct written {
	/*
	 * From "/" down: the stamp of each file that differed from the base at that call. A watched
	 * directory that the base lacks has the mode S_IFDIR, and a file S_IFREG.
	 */
	struct node *root;
	size_t watched_dirs;
	struct strv reported; /* By the watch, since that call. */
	struct strv doubted;  /* Where a scan has found changes that the watch may have missed. */
	struct strv skipped;  /* New directories that were past a limit. */
	uint64_t scanned_at;  /* When the last scan of the whole view began. */
};

/* Takes note of paths from the watch on the upper layers. */
void written_note_events(struct written *written, const struct strv *paths);
/* Takes note of the changes that a scan of the whole view has found. */
void written_note_scan(struct written *written, const struct strv *changed, uint64_t began_at);
