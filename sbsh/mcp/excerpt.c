#include "mcp/excerpt.h"

#include <inttypes.h>
#include <string.h>

void excerpt_add(struct excerpt *excerpt, const char *data, size_t len)
{
	struct buf *kept = &excerpt->kept;
	size_t head = excerpt->max / 2;
	size_t tail = excerpt->max - head;

	excerpt->total += len;
	buf_add(kept, data, len);
	/* Waiting for twice the size keeps the moving linear. */
	if (kept->len > 2 * excerpt->max) {
		memmove(kept->data + head, kept->data + kept->len - tail, tail);
		buf_resize(kept, excerpt->max);
	}
}

void excerpt_print(const struct excerpt *excerpt, struct buf *out)
{
	const struct buf *kept = &excerpt->kept;
	size_t head = excerpt->max / 2;
	size_t tail = excerpt->max - head;

	if (excerpt->total <= excerpt->max) {
		buf_add(out, kept->data, kept->len);
		return;
	}
	buf_add(out, kept->data, head);
	buf_printf(out,
	           "\n[sbsh: %" PRIu64 " bytes cut here; ask for less, as with grep or sed -n]\n",
	           excerpt->total - excerpt->max);
	buf_add(out, kept->data + kept->len - tail, tail);
}
