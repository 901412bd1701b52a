/*
 * Hides more paths in a writable overlay that running commands are using. No new overlay can take
 * its place, since two must not share an upper layer. Call hide_update_begin(),
 * hide_update_merge(), overlay_forget() and hide_update_finish(), and hide_update_undo() once the
 * overlay has gone.
 */
#pragma once

#include "base/error.h"
#include "base/strv.h"

struct hide_update {
	int source_fd; /* The host's directory. Borrowed. */
	/* These three are owned, and a negative errno if they failed to open. */
	int hiding_fd; /* The overlay's layer from hide_layer_make(). */
	int view_fd;   /* The overlay. */
	int upper_fd;
	const char *upper_name;
	struct strv *whiteouts; /* Gains UPPER_NAME/PATH for each that is put in the upper layer. */

	struct strv still_hidden; /* From hide_update_begin(). */

	/* What hide_update_merge() sets. */
	struct strv hidden;
	struct strv replaced; /* Files that the layer has its own version of. */
	bool displaced_dir;   /* The fresh layer now has a directory that the overlay may still use.
	                       */
};

/* Lists the whiteouts and the files of a hide layer, below dir, which is empty or ends in a slash.
 */
int hide_layer_list(int layer_fd, const char *dir, struct strv *hidden, struct strv *replaced);

/* Lists the host's files that the overlay hides. They stay hidden for as long as it lasts. */
int hide_update_begin(struct hide_update *update, struct error *err);

/*
 * Moves what is new from fresh_fd, a second layer on the same file system, into the overlay's, and
 * the directories that the host no longer has the other way.
 */
int hide_update_merge(struct hide_update *update, int fresh_fd, struct error *err);

/*
 * An overlay cannot forget a file or directory that is in use, and so misses its layer's change
 * there. This deletes, through the overlay, the hidden files of the host that still show. Files of
 * the agent's stay. Fails if anything of the host's that should be out of sight is not.
 */
int hide_update_finish(struct hide_update *update, struct error *err);

/* Takes those deletions back, and empties the list. dir holds the upper layers. */
void hide_update_undo(const char *dir, struct strv *whiteouts);

void hide_update_free(struct hide_update *update);

#define auto_hide_update __attribute__((cleanup(hide_update_free)))
