/* When a session's overlays are mounted, updated and refreshed. */
#include <string.h>

#include "session/session.h"

static bool bufs_equal(const struct buf *one, const struct buf *other)
{
	return one->len == other->len && memcmp(buf_str(one), buf_str(other), one->len) == 0;
}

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
	self->overlays.is_outdated = self->overlays.dentry_cache_stale = false;
}

bool overlays_refresh(struct session *self)
{
	if (layer_gained_mount(&self->layer) ||
	    (self->overlays.dentry_cache_stale && !layer_forget(&self->layer)))
		return false;
	self->overlays.dentry_cache_stale = clients_may_look(self);
	return true;
}

/* Forgetting waits for every processor, so it is done before the next command comes. */
void overlays_refresh_early(struct session *self)
{
	if (self->overlays.config.len > 0 && self->overlays.dentry_cache_stale &&
	    !self->lost_client && !clients_may_look(self) && !overlays_refresh(self))
		overlays_invalidate(self);
}

/* Running commands hold the overlays, so those take on what they can until the session is idle. */
static int update(struct session *self, const struct layer_spec *spec, const struct buf *fixed,
                  struct error *err)
{
	if (!bufs_equal(fixed, &self->overlays.fixed))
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
	if (bufs_equal(&whole, &self->overlays.config) && !layer_shows_mounts(&self->layer) &&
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
	return 0;
}
