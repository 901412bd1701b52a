#include "session/overlay_config.h"

#include <string.h>

void overlay_config_pack(const struct overlay_config *overlay_config, const struct buf *fingerprint,
                         struct buf *out)
{
	const struct layer_spec *layer = &overlay_config->layer;

	pack_u64(out, overlay_config->allowance.keep_for_ms);
	pack_u64(out, overlay_config->allowance.account_bytes);
	pack_u64(out, layer->size);
	pack_bytes(out, buf_str(fingerprint), fingerprint->len);
	hide_pack_results(&layer->hide, out);
	hide_pack_rules(&layer->hide, out);
	pack_u32(out, layer->reader.uid);
	pack_u32(out, layer->reader.gid);
	pack_bytes(out, layer->reader.groups, layer->reader.group_count * sizeof(gid_t));
	pack_str(out, layer->workspace);
	pack_strv(out, &layer->mounts);
}

static void unpack_ids(struct reader *in, struct file_ids *ids)
{
	ids->uid = reader_u32(in);
	ids->gid = reader_u32(in);

	struct bytes groups = reader_bytes(in);

	ids->group_count = groups.len / sizeof(gid_t);
	ids->groups = xcalloc(ids->group_count + 1, sizeof(gid_t));
	memcpy(ids->groups, groups.data, ids->group_count * sizeof(gid_t));
}

bool overlay_config_unpack(const struct message *message, struct overlay_config *overlay_config)
{
	struct reader in = message_reader(message);

	overlay_config->allowance.keep_for_ms = reader_u64(&in);
	overlay_config->allowance.account_bytes = reader_u64(&in);
	overlay_config->whole = (struct bytes){ in.next, in.left };
	overlay_config->layer.size = reader_u64(&in);
	reader_bytes(&in);
	hide_unpack_results(&in, &overlay_config->layer.hide);
	hide_unpack_rules(&in, &overlay_config->layer.hide);
	overlay_config->shown = (struct bytes){ in.next, in.left };
	unpack_ids(&in, &overlay_config->layer.reader);
	overlay_config->layer.workspace = reader_str(&in);
	reader_strv(&in, &overlay_config->layer.mounts);
	return reader_finish(&in);
}

void overlay_config_free(struct overlay_config *overlay_config)
{
	free(overlay_config->layer.reader.groups);
	strv_free(&overlay_config->layer.mounts);
	hide_spec_free(&overlay_config->layer.hide);
}
