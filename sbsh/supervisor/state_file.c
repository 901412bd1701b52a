#include "supervisor/state_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "supervisor/records.h"
#include "supervisor/running_commands.h"

#define NOTE_BYTES_MAX (64UL * 1024)
#define FIXED_BYTES (NOTE_EVENT_COUNT * sizeof(struct audit_place) + sizeof(struct roster_label))
#define PLACES_PER_ACCOUNT (1UL << 20)

/* On disk: the places and the roster's label as they are, then, packed, the user and
 * the id of a later command in a kept container. */
struct note {
	struct audit_place places[NOTE_EVENT_COUNT];
	const char *user;
	const char *id; /* NULL if it is the note's name. */
};

int note_begin(const struct audit_log *log, int note_fd, const char *user, struct error *err)
{
	auto_buf struct buf out = { 0 };
	struct note note = { 0 };

	buf_add(&out, note.places, sizeof(note.places));
	buf_add(&out, &(struct roster_label){ 0 }, sizeof(struct roster_label));
	pack_str(&out, user);

	int result = fd_write_at(note_fd, out.data, out.len, 0);

	return result < 0 ? audit_cannot_write(log->path, -result, err) : 0;
}

int note_set_id(const struct audit_log *log, int note_fd, const char *user, const char *id,
                struct error *err)
{
	auto_buf struct buf out = { 0 };

	pack_str(&out, user);
	pack_str(&out, id);

	int result = fd_write_at(note_fd, out.data, out.len, FIXED_BYTES);

	return result < 0 ? audit_cannot_write(log->path, -result, err) : 0;
}

int note_append(struct audit_log *log, int note_fd, enum note_event event, json_t *record,
                struct error *err)
{
	return audit_append_noted(log, record, note_fd, (off_t)(event * sizeof(struct audit_place)),
	                          err);
}

static bool note_parse(const struct buf *text, struct note *note)
{
	if (text->len < FIXED_BYTES)
		return false;

	struct reader in = reader_of(text->data + FIXED_BYTES, text->len - FIXED_BYTES);

	memcpy(note->places, text->data, sizeof(note->places));
	note->user = reader_str(&in);
	note->id = in.left ? reader_str(&in) : NULL;
	return reader_finish(&in) && (!note->id || record_is_id(note->id));
}

void note_read_id(int note_fd, char id[RECORD_ID_SIZE])
{
	auto_buf struct buf text = { 0 };
	struct note note;

	if (fd_read_all(note_fd, NOTE_BYTES_MAX, &text) == 0 && note_parse(&text, &note) && note.id)
		memcpy(id, note.id, RECORD_ID_SIZE);
}

static int write_missing_end(struct audit_log *log, const char *id, int note_fd, struct error *err)
{
	auto_buf struct buf text = { 0 };
	int result = fd_read_all(note_fd, NOTE_BYTES_MAX, &text);
	struct note note;

	if (result < 0)
		return error_set(err, -result, "cannot read the note on command %s", id);
	if (!note_parse(&text, &note))
		return 0;
	id = note.id ?: id;
	if (!audit_holds(log, note.places[NOTE_START], id, "start") ||
	    audit_holds(log, note.places[NOTE_END], id, "end"))
		return 0;

	json_auto_t *record = record_of_end(
		note.user, id, &(struct outcome){ .status = STATUS_FAILED, .ending = ENDING_LOST });

	return note_append(log, note_fd, NOTE_END, record, err);
}

int note_settle(struct link *link, struct audit_log *log, const char *id, int note_fd,
                struct error *err)
{
	int removed = link_ask(link, WARDEN_REMOVE, NULL, NULL, err);

	return write_missing_end(log, id, note_fd, err)
	               ?: removed ?: link_ask(link, WARDEN_FORGET, NULL, NULL, err);
}

static int settle_if_abandoned(struct link *link, struct audit_log *log, const char *name,
                               struct error *err)
{
	struct error why_not;
	auto_close int fd =
		record_is_id(name) ? link_fetch(link, WARDEN_ADOPT, name, &why_not) : -EBUSY;

	if (fd >= 0)
		return note_settle(link, log, name, fd, err);
	if (fd == -EBUSY)
		return 0;
	*err = why_not;
	return fd;
}

int note_settle_abandoned(struct link *link, struct audit_log *log, struct error *err)
{
	auto_free char *dir = audit_state_dir(log->path);
	auto_strv struct strv names = { 0 };
	int result = dir_list(AT_FDCWD, dir, &names);

	if (result < 0)
		return error_set(err, -result, "cannot list the notes beside %s", log->path);
	for (size_t i = 0; i < names.len; i++)
		result = settle_if_abandoned(link, log, names.items[i], err) ?: result;
	return result;
}

int note_sweep(struct link *link, struct error *err)
{
	struct audit_log *log = NULL;
	int result =
		link_open_log(link, NULL, &log, NULL, err) ?: note_settle_abandoned(link, log, err);

	audit_close(log);
	return result;
}

int note_take_place(const struct audit_log *log, int places_fd, const struct account *account,
                    uint64_t max, struct error *err)
{
	for (uint64_t i = 0; i < max && i < PLACES_PER_ACCOUNT; i++) {
		struct flock place = { .l_type = F_WRLCK,
			               .l_start = (off_t)(account->uid * PLACES_PER_ACCOUNT + i),
			               .l_len = 1 };

		if (fcntl(places_fd, F_OFD_SETLK, &place) == 0)
			return 0;
		if (errno != EAGAIN && errno != EACCES)
			return audit_cannot_write(log->path, errno, err);
	}
	return error_msg(err,
	                 "%s is at its limit of commands at once (max_commands = %" PRIu64
	                 "); try again when one has ended",
	                 account->name, max);
}
