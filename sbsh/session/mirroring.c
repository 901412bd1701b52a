/* Ties the mirror (session/view/mirror.h) to the session's overlays. */
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "session/session.h"
#include "work/apply/checkout.h"
#include "work/work.h"

/* A host that goes on committing is not waited for. */
#define PASSES_MAX 3
#define APPLY_POLL_MS 20
#define APPLY_PATIENCE_MS 30000

/* The agent's edits would pass for taken, and be lost if `apply` then put the files back. */
static int await_apply(const struct session *self, struct error *err)
{
	uint64_t deadline = clock_deadline(APPLY_PATIENCE_MS);

	while (checkout_is_under_way(self->about.workspace)) {
		if (clock_ms_until(deadline) == 0)
			return error_msg(err,
			                 "`sbshctl apply` is changing the workspace; try again");
		poll(NULL, 0, APPLY_POLL_MS);
	}
	return 0;
}

static void note_size(struct session *self)
{
	const struct mirror_size size = mirror_size(self->mirror);

	layer_set_copied(&self->layer, (struct layer_usage){ size.bytes, size.files });
}

void mirroring_make_room(struct session *self)
{
	layer_make_room(&self->layer, (struct layer_usage){ MIRROR_BYTES_MAX, MIRROR_FILES_MAX });
}

void mirroring_fit(struct session *self)
{
	note_size(self);
	layer_forget(&self->layer);
}

int mirroring_update_hidden(struct session *self, struct error *err)
{
	for (size_t i = 0; i < self->layer.views.len; i++) {
		const struct layer_source *source = &self->layer.sources[i];

		if (source->scope)
			TRY(mirror_set_hiding(self->mirror, source->host.path, source->hiding,
			                      err));
	}
	return 0;
}

static int attach(struct session *self, const struct layer_source *source, struct error *err)
{
	auto_free char *real = xasprintf("/proc/self/fd/%d", source->host.fd);
	/* That is quicker, and has the same rights unless Docker has remapped the session's ids. */
	bool reads_real = geteuid() == self->account_uid;
	const struct mirror_tree tree = { .reads_real = reads_real,
		                          .path = source->host.path,
		                          .scope = source->scope,
		                          .real = real,
		                          .host = source->host.readable_path,
		                          .mask = source->mask,
		                          .upper = source->upper,
		                          .view = source->view,
		                          .is_rootless = source->host.number < 0,
		                          .has_lower = !source->host.has_mounts };

	return mirror_attach(self->mirror, &tree, err);
}

int mirroring_attach(struct session *self, struct error *err)
{
	if (!self->mirror)
		TRY(mirror_new(&self->mirror, err));
	if (!session_is_kept(self))
		mirror_make_lazy(self->mirror);
	for (size_t i = 0; i < self->layer.views.len; i++)
		if (self->layer.sources[i].scope)
			TRY(attach(self, &self->layer.sources[i], err));
	TRY(mirroring_update_hidden(self, err));
	if (!mirror_is_stale(self->mirror))
		return 0;
	if (session_is_kept(self))
		TRY(await_apply(self, err));
	/* Nothing has looked at the overlays yet, so they have nothing to forget before this. */
	mirroring_make_room(self);

	bool is_first = !self->overlays.has_copy;
	int result = mirror_follow(self->mirror, err);

	self->overlays.has_copy |= result == 0;
	note_size(self);
	if (!is_first)
		layer_forget(&self->layer);
	return result;
}

/* The host is read through an overlay too, which has to forget after the watch has been read. */
static int prepare_pass(struct session *self, struct error *err)
{
	TRY(await_apply(self, err));
	if (!layer_forget(&self->layer))
		return error_msg(err, "cannot refresh the session's overlays");
	mirroring_make_room(self);
	return 0;
}

int mirroring_follow(struct session *self, struct error *err)
{
	if (self->is_busy)
		mirror_note_activity(self->mirror);
	for (int i = 0; i < PASSES_MAX && mirror_is_stale(self->mirror); i++) {
		if (i > 0 && !mirror_has_git_changes(self->mirror))
			break;
		TRY(prepare_pass(self, err));

		int result = mirror_follow(self->mirror, err);

		mirroring_fit(self);
		TRY(result);
	}
	return 0;
}

static int save_and_open(void *context, struct work *work, struct error *err)
{
	struct session *self = context;

	saver_flush(self);
	if (self->storage.is_outdated)
		return error_msg(err, "%s", self->storage.failure);

	int result = work_open(storage_work_fd(self), work, err);

	return result == -ENOENT ? 0 : result;
}

int mirroring_sync(struct session *self, struct buf *out, struct error *err)
{
	mirror_note_activity(self->mirror);
	mirror_is_stale(self->mirror);
	TRY(prepare_pass(self, err));

	int status = mirror_sync(self->mirror, save_and_open, self, out, err);

	mirroring_fit(self);
	layer_mark_indexes(&self->layer, false);
	return status;
}

bool mirroring_has_changes(const struct session *self)
{
	auto_mirror_changes struct mirror_changes changes = { 0 };
	struct error ignored;

	return self->overlays.has_copy &&
	       (mirror_list_changes(self->mirror, &changes, &ignored) < 0 || changes.len > 0);
}
