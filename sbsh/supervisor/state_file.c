#include "supervisor/state_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "supervisor/records.h"
#include "supervisor/running_commands.h"

#define STATE_FILE_BYTES_MAX (64UL * 1024)
#define FIXED_BYTES \
	(STATE_FILE_EVENT_COUNT * sizeof(struct audit_position) + sizeof(struct command_label))
#define SLOTS_PER_ACCOUNT (1UL << 20)

/* On disk: the places and the roster's label as they are, then, packed, the user and
 * the id of a later command in a kept container. */
struct note {
	struct audit_position places[STATE_FILE_EVENT_COUNT];
	const char *user;
	const char *id; /* NULL if it is the note's name. */
};

int state_file_begin(const struct audit_log *log, int state_file_fd, const char *user,
                     struct error *err)
{
	auto_buf struct buf out = { 0 };
	struct note note = { 0 };

	buf_add(&out, note.places, sizeof(note.places));
	buf_add(&out, &(struct command_label){ 0 }, sizeof(struct command_label));
	pack_str(&out, user);

	int result = fd_write_at(state_file_fd, out.data, out.len, 0);

	return result < 0 ? audit_cannot_write(log->path, -result, err) : 0;
}

int state_file_set_id(const struct audit_log *log, int state_file_fd, const char *user,
                      const char *id, struct error *err)
{
	auto_buf struct buf out = { 0 };

	pack_str(&out, user);
	pack_str(&out, id);

	int result = fd_write_at(state_file_fd, out.data, out.len, FIXED_BYTES);

	return result < 0 ? audit_cannot_write(log->path, -result, err) : 0;
}

int state_file_append(struct audit_log *log, int state_file_fd, enum state_file_event event,
                      json_t *record, struct error *err)
{
	return audit_append_noted(log, record, state_file_fd,
	                          (off_t)(event * sizeof(struct audit_position)), err);
}

static bool state_file_parse(const struct buf *text, struct note *note)
{
	if (text->len < FIXED_BYTES)
		return false;

	struct reader in = reader_of(text->data + FIXED_BYTES, text->len - FIXED_BYTES);

	memcpy(note->places, text->data, sizeof(note->places));
	note->user = reader_str(&in);
	note->id = in.left ? reader_str(&in) : NULL;
	return reader_finish(&in) && (!note->id || record_is_id(note->id));
}

void state_file_read_id(int state_file_fd, char id[RECORD_ID_SIZE])
{
	auto_buf struct buf text = { 0 };
	struct note note;

	if (fd_read_all(state_file_fd, STATE_FILE_BYTES_MAX, &text) == 0 &&
	    state_file_parse(&text, &note) && note.id)
		memcpy(id, note.id, RECORD_ID_SIZE);
}

static int write_missing_end(struct audit_log *log, const char *id, int state_file_fd,
                             struct error *err)
{
	auto_buf struct buf text = { 0 };
	int result = fd_read_all(state_file_fd, STATE_FILE_BYTES_MAX, &text);
	struct note note;

	if (result < 0)
		return error_set(err, -result, "cannot read the note on command %s", id);
	if (!state_file_parse(&text, &note))
		return 0;
	id = note.id ?: id;
	if (!audit_holds(log, note.places[STATE_FILE_START], id, "start") ||
	    audit_holds(log, note.places[STATE_FILE_END], id, "end"))
		return 0;

	json_auto_t *record = record_of_end(
		note.user, id, &(struct outcome){ .status = STATUS_FAILED, .ending = ENDING_LOST });

	return state_file_append(log, state_file_fd, STATE_FILE_END, record, err);
}

int state_file_settle(struct monitor_client *monitor, struct audit_log *log, const char *id,
                      int state_file_fd, struct error *err)
{
	int removed = monitor_client_ask(monitor, MONITOR_REMOVE, NULL, NULL, err);

	return write_missing_end(log, id, state_file_fd, err)
	               ?: removed ?: monitor_client_ask(monitor, MONITOR_FORGET, NULL, NULL, err);
}

static int settle_if_abandoned(struct monitor_client *monitor, struct audit_log *log,
                               const char *name, struct error *err)
{
	struct error why_not;
	auto_close int fd = record_is_id(name)
	                            ? monitor_client_fetch(monitor, MONITOR_ADOPT, name, &why_not)
	                            : -EBUSY;

	if (fd >= 0)
		return state_file_settle(monitor, log, name, fd, err);
	if (fd == -EBUSY)
		return 0;
	*err = why_not;
	return fd;
}

int state_file_settle_abandoned(struct monitor_client *monitor, struct audit_log *log,
                                struct error *err)
{
	auto_free char *dir = audit_state_dir(log->path);
	auto_strv struct strv names = { 0 };
	int result = dir_list(AT_FDCWD, dir, &names);

	if (result < 0)
		return error_set(err, -result, "cannot list the notes beside %s", log->path);
	for (size_t i = 0; i < names.len; i++)
		result = settle_if_abandoned(monitor, log, names.items[i], err) ?: result;
	return result;
}

int state_file_sweep(struct monitor_client *monitor, struct error *err)
{
	struct audit_log *log = NULL;
	int result = monitor_client_open_log(monitor, NULL, &log, NULL, err)
	                     ?: state_file_settle_abandoned(monitor, log, err);

	audit_close(log);
	return result;
}

int state_file_take_slot(const struct audit_log *log, int slots_fd, const struct account *account,
                         uint64_t max, struct error *err)
{
	for (uint64_t i = 0; i < max && i < SLOTS_PER_ACCOUNT; i++) {
		struct flock position = { .l_type = F_WRLCK,
			                  .l_start = (off_t)(account->uid * SLOTS_PER_ACCOUNT + i),
			                  .l_len = 1 };

		if (fcntl(slots_fd, F_OFD_SETLK, &position) == 0)
			return 0;
		if (errno != EAGAIN && errno != EACCES)
			return audit_cannot_write(log->path, errno, err);
	}
	return error_msg(err,
	                 "%s is at its limit of commands at once (max_commands = %" PRIu64
	                 "); try again when one has ended",
	                 account->name, max);
}
