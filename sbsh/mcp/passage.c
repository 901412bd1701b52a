#include "mcp/passage.h"

#include <inttypes.h>

#include "base/text.h"

static size_t line_len(struct bytes text, size_t at)
{
	const char *end = memchr(text.data + at, '\n', text.len - at);

	return end ? (size_t)(end - text.data) + 1 - at : text.len - at;
}

int passage_show(struct bytes text, uint64_t first, uint64_t count, size_t max, struct buf *out,
                 struct error *err)
{
	uint64_t line = 1;
	size_t begin = 0;

	for (; line < first && begin < text.len; line++)
		begin += line_len(text, begin);
	if (first > 1 && begin == text.len)
		return error_msg(err, "the file ends at line %" PRIu64, line - 1);

	size_t end = begin;

	for (; count > 0 && end < text.len && end + line_len(text, end) - begin <= max;
	     count--, line++)
		end += line_len(text, end);
	if (end == begin && begin < text.len) {
		buf_add(out, text.data + begin, text_whole_chars(text.data + begin, max));
		buf_printf(out, "\n[sbsh: line %" PRIu64 " is cut after %zu bytes]\n", line++, max);
		end += line_len(text, end);
	} else {
		buf_add(out, text.data + begin, end - begin);
	}
	if (end < text.len)
		buf_printf(out, "[sbsh: the file goes on; read it with offset %" PRIu64 "]\n",
		           line);
	return 0;
}

static const char *find(struct bytes text, const char *from, struct bytes wanted)
{
	return memmem(from, text.len - (size_t)(from - text.data), wanted.data, wanted.len);
}

static int not_found(struct bytes text, struct bytes wanted, struct error *err)
{
	bool lacks_cr = memmem(text.data, text.len, "\r\n", 2) &&
	                memchr(wanted.data, '\n', wanted.len) &&
	                !memchr(wanted.data, '\r', wanted.len);

	return error_msg(err, "old_string is not in the file; %s",
	                 lacks_cr ? "its lines end in \\r\\n"
	                          : "it must match exactly, spaces included");
}

int passage_replace(struct bytes text, const struct replacement *replacement, struct buf *out,
                    struct error *err)
{
	struct bytes old = replacement->old_text;
	const char *rest = text.data;
	int count = 0;

	if (old.len == 0)
		return error_msg(err, "old_string is empty; write_file makes a whole file");

	const char *found = find(text, rest, old);

	if (!found)
		return not_found(text, old, err);
	if (!replacement->everywhere && find(text, found + 1, old))
		return error_msg(err,
		                 "old_string occurs more than once; give more of the text around "
		                 "it, or set replace_all");
	for (; found && out->len <= replacement->max; found = find(text, rest, old), count++) {
		buf_add(out, rest, (size_t)(found - rest));
		buf_add(out, replacement->new_text.data, replacement->new_text.len);
		rest = found + old.len;
	}
	buf_add(out, rest, text.len - (size_t)(rest - text.data));
	if (out->len > replacement->max)
		return error_msg(err, "the file would exceed the limit of %zu bytes",
		                 replacement->max);
	return count;
}
