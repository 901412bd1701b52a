/* The file in which sbsh 0.1 noted which of a command's `start` and `end` it had written. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logger/logger.h"

struct released_note {
	struct {
		uint64_t inode; /* Of the log, or 0 before the record. */
		uint64_t offset;
	} start, end;
	char for_ps[1296];
	uint32_t user_len;
	char user[LOGGER_USER_SIZE];
};

void released_note_adopt(struct clients *clients, int fd, const char *id)
{
	struct released_note note = { 0 };
	struct stat st;

	/* Another sweep has dealt with a note that has no name. */
	if (fstat(fd, &st) < 0 || st.st_nlink == 0 || pread(fd, &note, sizeof(note), 0) < 0 ||
	    !note.start.inode || note.end.inode || !record_is_id(id))
		return;

	struct client_state *state = &clients_add(clients, -1)->state;

	state->role = LOGGER_COMMAND;
	state->progress.has_started = true;
	snprintf(state->user, sizeof(state->user), "%.*s", LOGGER_USER_SIZE - 1, note.user);
	snprintf(state->bound_id, sizeof(state->bound_id), "%s", id);
	snprintf(state->progress.id, sizeof(state->progress.id), "%s", id);
}
