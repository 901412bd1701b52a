#include "handback/saved.h"

#include <fcntl.h>
#include <unistd.h>

#include "audit/logger_client.h"
#include "base/fd.h"
#include "policy/account.h"

static void deny_more(struct work *work, const struct strv *globs)
{
	strv_add_all(&work->denied, globs);
	for (struct work_file *file = work->files; file < work->files + work->file_count; file++) {
		if (!work_is_change(file) || !work_leaves_out(work, file->path))
			continue;
		file->kind = WORK_DENIED;
		strv_add(&work->omitted[OMITTED_DENIED], file->path);
	}
}

int saved_open(const struct session_entry *session, struct saved *saved, struct buf *notes,
               struct error *err)
{
	if (session->loss) {
		auto_free char *line = said(session->loss);

		buf_add_str(notes, line);
	}
	saved->dir_fd = session_open_work(session, notes, err);
	TRY(saved->dir_fd);

	int result = work_open(saved->dir_fd, &saved->work, err);

	if (result == 0 && session->denied)
		deny_more(&saved->work, session->denied);
	return result == -ENOENT ? 0 : result;
}

void saved_close(struct saved *saved)
{
	work_close(&saved->work);
	fd_close(&saved->dir_fd);
}

static void record_account(json_t *record, const char *key, uid_t uid)
{
	auto_account struct account account = { 0 };
	auto_free char *number = xasprintf("%u", uid);
	struct error ignored;

	record_text(record, key,
	            account_by_uid(uid, &account, &ignored) < 0 ? number : account.name);
}

/* The kernel keeps the uid that logged in, through su and sudo. */
static void record_actor(json_t *record)
{
	auto_buf struct buf text = { 0 };
	const char *sudo_uid = getuid() == 0 ? getenv("SUDO_UID") : NULL;

	file_read(AT_FDCWD, "/proc/self/loginuid", 16, &text);

	uid_t uid = text.len ? (uid_t)strtoul(text.data, NULL, 10) : (uid_t)-1;

	if (uid == (uid_t)-1)
		uid = sudo_uid ? (uid_t)strtoul(sudo_uid, NULL, 10) : getuid();
	record_account(record, "by", uid);
}

int saved_record(const struct session_entry *session, const char *log_path, json_t *record,
                 struct error *err)
{
	auto_account struct account caller = { 0 };

	if (!session->user)
		TRY(account_of_process(&caller, err));
	record_text(record, "session", *session->name ? session->name : NULL);
	record_text(record, "workspace", session->workspace);
	record_actor(record);
	return logger_append_once(log_path,
	                          &(struct logger_binding){ .role = LOGGER_SESSION,
	                                                    .user = session->user ?: caller.name },
	                          record, err);
}
