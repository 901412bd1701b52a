#include "handback/saved.h"

#include "audit/actor.h"
#include "audit/logger_client.h"
#include "base/fd.h"
#include "policy/account.h"

static void deny_more(struct work *work, const struct strv *globs)
{
	strv_add_all(&work->denied, globs);
	FOR_EACH(file, work->files, work->file_count) {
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

int saved_record(const struct session_entry *session, const char *log_path, json_t *record,
                 struct error *err)
{
	auto_account struct account caller = { 0 };
	auto_free char *by = actor_name();

	if (!session->user)
		TRY(account_of_process(&caller, err));
	record_text(record, "session", *session->name ? session->name : NULL);
	record_text(record, "workspace", session->workspace);
	record_text(record, "by", by);
	return logger_append_once(log_path,
	                          &(struct logger_binding){ .role = LOGGER_SESSION,
	                                                    .user = session->user ?: caller.name },
	                          record, err);
}
