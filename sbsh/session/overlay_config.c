#include "session/overlay_config.h"

#include <string.h>

void terms_pack(const struct terms *terms, const struct buf *witness, struct buf *out)
{
	const struct layer_spec *layer = &terms->layer;

	pack_u64(out, terms->allowance.keep_for_ms);
	pack_u64(out, terms->allowance.account_bytes);
	pack_u64(out, layer->size);
	pack_bytes(out, buf_str(witness), witness->len);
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

bool terms_unpack(const struct message *message, struct terms *terms)
{
	struct reader in = message_reader(message);

	terms->allowance.keep_for_ms = reader_u64(&in);
	terms->allowance.account_bytes = reader_u64(&in);
	terms->whole = (struct bytes){ in.next, in.left };
	terms->layer.size = reader_u64(&in);
	reader_bytes(&in);
	hide_unpack_results(&in, &terms->layer.hide);
	hide_unpack_rules(&in, &terms->layer.hide);
	terms->shown = (struct bytes){ in.next, in.left };
	unpack_ids(&in, &terms->layer.reader);
	terms->layer.workspace = reader_str(&in);
	reader_strv(&in, &terms->layer.mounts);
	return reader_finish(&in);
}

void terms_free(struct terms *terms)
{
	free(terms->layer.reader.groups);
	strv_free(&terms->layer.mounts);
	hide_spec_free(&terms->layer.hide);
}
