#include "run/terms.h"

#include <string.h>

void terms_pack(const struct terms *terms, const struct buf *witness, struct buf *out)
{
	const struct layer_spec *layer = &terms->layer;

	pack_u64(out, terms->allowance.keep_for_ms);
	pack_u64(out, terms->allowance.account_bytes);
	pack_u64(out, layer->size);
	pack_bytes(out, layer->gids, layer->gid_count * sizeof(gid_t));
	pack_bytes(out, buf_str(witness), witness->len);
	hide_pack_results(&layer->hide, out);
	pack_str(out, layer->workspace);
	pack_strv(out, &layer->mounts);
	hide_pack_rules(&layer->hide, out);
}

static void unpack_groups(struct reader *in, struct layer_spec *layer)
{
	struct bytes gids = reader_bytes(in);

	layer->gid_count = gids.len / sizeof(gid_t);
	layer->gids = xcalloc(layer->gid_count + 1, sizeof(gid_t));
	memcpy(layer->gids, gids.data, layer->gid_count * sizeof(gid_t));
}

bool terms_unpack(const struct message *message, struct terms *terms)
{
	struct reader in = message_reader(message);

	terms->allowance.keep_for_ms = reader_u64(&in);
	terms->allowance.account_bytes = reader_u64(&in);
	terms->whole = (struct bytes){ in.next, in.left };
	terms->layer.size = reader_u64(&in);
	unpack_groups(&in, &terms->layer);
	reader_bytes(&in);
	hide_unpack_results(&in, &terms->layer.hide);
	terms->shown = (struct bytes){ in.next, in.left };
	terms->layer.workspace = reader_str(&in);
	reader_strv(&in, &terms->layer.mounts);
	hide_unpack_rules(&in, &terms->layer.hide);
	return reader_finish(&in);
}

void terms_free(struct terms *terms)
{
	free(terms->layer.gids);
	strv_free(&terms->layer.mounts);
	hide_spec_free(&terms->layer.hide);
}
