/* When a session's overlays are mounted, updated and refreshed. */
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "session/session.h"

static void buf_replace(struct buf *buf, struct buf *with)
{
	buf_free(buf);
	*buf = *with;
	*with = (struct buf){ 0 };
}

void overlays_invalidate(struct session *self)
{
	clients_revoke_reservations(self);
	buf_free(&self->overlays.config);
	self->overlays.is_outdated = self->overlays.has_dentries = false;
	self->overlays.needs_no_watch = false;
}

static bool forget(struct session *self)
{
	if (self->overlays.has_dentries && !layer_forget(&self->layer))
		return false;
	self->overlays.has_dentries = clients_may_look(self);
	return true;
}

bool overlays_refresh(struct session *self)
{
	if (layer_gained_mount(&self->layer))
		return false;
	return watch_backoff_use(&self->overlays.backoff, self->overlays.watch_fd) || forget(self);
}

/* The overlays have to forget next, since the new watch knows nothing of earlier changes. */
static void renew_watch(struct session *self)
{
	struct overlays *overlays = &self->overlays;

	fd_close(&overlays->watch_fd);
	if (overlays->needs_no_watch || !session_is_kept(self) ||
	    !watch_backoff_allows(&overlays->backoff))
		return;

	auto_tree_watch struct tree_watch watch = tree_watch_open();
	int result = 0;

	watch.skips_closed_dirs = geteuid() == self->account_uid;
	for (size_t i = 0; i < self->layer.views.len && result == 0; i++)
		result = tree_watch_add_tree(&watch, self->layer.sources[i].host.fd);
	overlays->needs_no_watch = result < 0 || watch.names < TREE_WATCH_NAMES_MIN;
	if (!overlays->needs_no_watch)
		overlays->watch_fd = take_fd(&watch.fd);
}

static bool may_forget_early(const struct session *self)
{
	return self->overlays.config.len > 0 && self->overlays.has_dentries && !self->lost_client &&
	       !clients_may_look(self);
}

int overlays_idle_watch_fd(const struct session *self)
{
	return may_forget_early(self) ? self->overlays.watch_fd : -1;
}

void overlays_forget_early(struct session *self)
{
	if (layer_gained_mount(&self->layer) || !forget(self))
		overlays_invalidate(self);
}

/* Forgetting waits for every processor, so it is done before the next command comes. */
void overlays_refresh_early(struct session *self)
{
	if (!may_forget_early(self) || tree_watch_is_quiet(self->overlays.watch_fd))
		return;
	renew_watch(self);
	overlays_forget_early(self);
}

/* Running commands hold the overlays, so those take on what they can until the session is idle. */
static int update(struct session *self, const struct layer_spec *spec, const struct buf *fixed,
                  struct error *err)
{
	if (!buf_equal(fixed, &self->overlays.fixed))
		return error_format(err, 0,
		                    "`mounts` has changed since this session's running commands "
		                    "began; try again when they have ended"),
		       -EBUSY;
	self->overlays.is_outdated = true;
	TRY(layer_update(&self->layer, spec, err));
	return mirroring_update_hidden(self, err);
}

static int remount(struct session *self, const struct layer_spec *spec, struct error *err)
{
	saver_flush(self);
	overlays_invalidate(self);
	fd_close(&self->overlays.watch_fd);
	if (self->mirror)
		mirror_detach(self->mirror);
	layer_unmount(&self->layer);
	clients_await_teardown(self);
	TRY(layer_mount(&self->layer, spec, err));
	return mirroring_attach(self, err);
}

int overlays_prepare(struct session *self, const struct runner_config *config, bool begins,
                     struct error *err)
{
	const struct layer_spec spec = { .workspace = config->session.workspace,
		                         .mounts = config->profile.mounts,
		                         .hide = config->hide,
		                         .size = config->session.limits.size };
	auto_buf struct buf fixed = { 0 };
	auto_buf struct buf whole = { 0 };

	self->account_uid = config->account.uid;
	pack_strv(&fixed, &spec.mounts);
	pack_strv(&whole, &spec.mounts);
	pack_u64(&whole, spec.size);
	pack_bytes(&whole, config->session.fingerprint.data, config->session.fingerprint.len);
	hide_pack_results(&spec.hide, &whole);
	hide_pack_rules(&spec.hide, &whole);
	if (buf_equal(&whole, &self->overlays.config) && !layer_shows_mounts(&self->layer) &&
	    (self->is_busy || !begins || overlays_refresh(self)))
		return 0;
	TRY(self->is_busy ? update(self, &spec, &fixed, err) : remount(self, &spec, err));
	buf_replace(&self->overlays.config, &whole);
	buf_replace(&self->overlays.fixed, &fixed);
	return 0;
}

int overlays_begin_command(struct session *self, struct error *err)
{
	if (!session_is_kept(self))
		mirror_make_lazy(self->mirror);
	if (!self->is_busy)
		layer_drop_earlier_omissions(&self->layer);
	TRY(mirroring_follow(self, err));
	/* Only then: forgetting changes the inode numbers that running commands see. */
	if (self->is_busy &&
	    (layer_has_closed_dir(&self->layer) || mirror_has_closed_dir(self->mirror)))
		layer_forget(&self->layer);
	layer_mark_indexes(&self->layer, !self->is_busy);
	return layer_take_room_back(&self->layer, err);
}
