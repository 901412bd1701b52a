#include "diff/patch.h"

#include "base/text.h"
#include "diff/lines.h"

#define CONTEXT 3L
#define SHORT_ID_DIGITS 12
/* A binary patch carries the old content too, for `git apply -R`, unless that is larger. */
#define REVERSIBLE_BYTES_MAX (1024UL * 1024)

static const char *const prefixes[SIDE_COUNT] = { "a/", "b/" };

static bool is_plain(unsigned char byte)
{
	return byte > ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

static void write_path(FILE *out, const char *lead, const char *prefix, const char *path)
{
	const char *quote = "";

	for (const char *at = path; *at; at++)
		if (!is_plain((unsigned char)*at))
			quote = "\"";
	fprintf(out, "%s%s%s", lead, quote, prefix);
	for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
		if (is_plain(*at) || *at == ' ')
			putc(*at, out);
		else
			fprintf(out, "\\%03o", *at);
	}
	fputs(quote, out);
}

static void write_header(FILE *out, const char *const paths[SIDE_COUNT],
                         const struct blob blobs[SIDE_COUNT])
{
	unsigned old_mode = blobs[OLD].mode;
	unsigned new_mode = blobs[NEW].mode;

	write_path(out, "diff --git ", prefixes[OLD], paths[OLD]);
	write_path(out, " ", prefixes[NEW], paths[NEW]);
	if (!old_mode || !new_mode)
		fprintf(out, "\n%s file mode %o", old_mode ? "deleted" : "new",
		        old_mode | new_mode);
	else if (old_mode != new_mode)
		fprintf(out, "\nold mode %o\nnew mode %o", old_mode, new_mode);
	if (!streq(paths[OLD], paths[NEW])) {
		write_path(out, "\nsimilarity index 100%\nrename from ", "", paths[OLD]);
		write_path(out, "\nrename to ", "", paths[NEW]);
	}
	putc('\n', out);
}

static void write_ids(const struct patch *patch, const struct blob blobs[SIDE_COUNT], int digits)
{
	char ids[SIDE_COUNT][BLOB_ID_SIZE];

	blob_id(&blobs[OLD], patch->sha256, ids[OLD]);
	blob_id(&blobs[NEW], patch->sha256, ids[NEW]);
	fprintf(patch->out, "index %.*s..%.*s", digits, ids[OLD], digits, ids[NEW]);
	if (blobs[OLD].mode == blobs[NEW].mode)
		fprintf(patch->out, " %o", blobs[OLD].mode);
	putc('\n', patch->out);
}

static void write_visibly(FILE *out, const char *text, size_t len)
{
	auto_buf struct buf visible = { 0 };

	for (const char *tab; (tab = memchr(text, '\t', len)); text = tab + 1) {
		text_add_visible(&visible, text, (size_t)(tab - text));
		buf_add_char(&visible, '\t');
		len -= (size_t)(tab - text) + 1;
	}
	text_add_visible(&visible, text, len);
	fputs(buf_str(&visible), out);
}

static void write_line(const struct patch *patch, char mark, const struct line *line)
{
	bool ended = line->text.data[line->text.len - 1] == '\n';

	putc(mark, patch->out);
	if (patch->for_terminal)
		write_visibly(patch->out, line->text.data, line->text.len - ended);
	else
		fwrite(line->text.data, 1, line->text.len - ended, patch->out);
	fputs(ended ? "\n" : "\n\\ No newline at end of file\n", patch->out);
}

/* A place in both texts. */
struct cursor {
	long at[SIDE_COUNT];
};

static bool is_changed(const struct lines *lines, struct cursor cursor, enum side side)
{
	return cursor.at[side] < lines[side].len && lines[side].items[cursor.at[side]].changed;
}

/* How many lines are the same on both sides from here on, and whether a change follows them. */
static long count_same(const struct lines *lines, struct cursor cursor, bool *ret_more)
{
	for (long count = 0;; count++, cursor.at[OLD]++, cursor.at[NEW]++) {
		*ret_more = is_changed(lines, cursor, OLD) || is_changed(lines, cursor, NEW);
		if (*ret_more || cursor.at[OLD] == lines[OLD].len)
			return count;
	}
}

static struct cursor moved(struct cursor cursor, long count)
{
	return (struct cursor){ { cursor.at[OLD] + count, cursor.at[NEW] + count } };
}

/* From a change to the end of the last one that is close enough to share its hunk. */
static struct cursor pass_changes(const struct lines *lines, struct cursor cursor)
{
	bool more = true;

	for (long same = 0; more && same <= 2 * CONTEXT; same = count_same(lines, cursor, &more)) {
		cursor = moved(cursor, same);
		for (enum side side = OLD; side < SIDE_COUNT; side++)
			while (is_changed(lines, cursor, side))
				cursor.at[side]++;
	}
	return cursor;
}

static void write_hunk(const struct patch *patch, const struct lines *lines, struct cursor from,
                       struct cursor to)
{
	fputs("@@", patch->out);
	for (enum side side = OLD; side < SIDE_COUNT; side++) {
		long count = to.at[side] - from.at[side];

		fprintf(patch->out, " %c%ld", "-+"[side], from.at[side] + (count > 0));
		if (count != 1)
			fprintf(patch->out, ",%ld", count);
	}
	fputs(" @@\n", patch->out);
	while (from.at[OLD] < to.at[OLD] || from.at[NEW] < to.at[NEW]) {
		if (is_changed(lines, from, OLD)) {
			write_line(patch, '-', &lines[OLD].items[from.at[OLD]++]);
		} else if (is_changed(lines, from, NEW)) {
			write_line(patch, '+', &lines[NEW].items[from.at[NEW]++]);
		} else {
			write_line(patch, ' ', &lines[OLD].items[from.at[OLD]]);
			from = moved(from, 1);
		}
	}
}

static void write_hunks(const struct patch *patch, const struct lines *lines)
{
	struct cursor cursor = { 0 };
	bool more;

	for (long same = count_same(lines, cursor, &more); more;) {
		struct cursor from = moved(cursor, same > CONTEXT ? same - CONTEXT : 0);

		cursor = pass_changes(lines, moved(cursor, same));
		same = count_same(lines, cursor, &more);
		write_hunk(patch, lines, from, moved(cursor, same < CONTEXT ? same : CONTEXT));
	}
}

static void write_text(const struct patch *patch, const char *const paths[SIDE_COUNT],
                       const struct blob blobs[SIDE_COUNT], const struct lines *lines)
{
	write_ids(patch, blobs, SHORT_ID_DIGITS);
	if (lines[OLD].len + lines[NEW].len == 0)
		return;
	for (enum side side = OLD; side < SIDE_COUNT; side++) {
		bool exists = blobs[side].mode;

		write_path(patch->out, side == OLD ? "--- " : "+++ ", exists ? prefixes[side] : "",
		           exists ? paths[side] : "/dev/null");
		putc('\n', patch->out);
	}
	write_hunks(patch, lines);
}

static void write_binary(const struct patch *patch, const struct blob blobs[SIDE_COUNT])
{
	write_ids(patch, blobs, BLOB_ID_SIZE);
	fputs("GIT binary patch\n", patch->out);
	blob_write_literal(&blobs[NEW], patch->out);
	if (blobs[OLD].bytes.len <= REVERSIBLE_BYTES_MAX)
		blob_write_literal(&blobs[OLD], patch->out);
}

static void write_summary(FILE *out, const char *const paths[SIDE_COUNT],
                          const struct blob blobs[SIDE_COUNT], const struct lines *lines)
{
	write_path(out, " ", "", paths[OLD]);
	if (!streq(paths[OLD], paths[NEW]))
		write_path(out, " => ", "", paths[NEW]);
	if (lines)
		fprintf(out, " | +%ld -%ld", lines[NEW].changed, lines[OLD].changed);
	else
		fprintf(out, " | binary, %zu -> %zu bytes", blobs[OLD].bytes.len,
		        blobs[NEW].bytes.len);
	if (!blobs[OLD].mode || !blobs[NEW].mode)
		fputs(blobs[OLD].mode ? " (deleted)" : " (new)", out);
	else if (blobs[OLD].mode != blobs[NEW].mode)
		fprintf(out, " (mode %o)", blobs[NEW].mode & ALLPERMS);
	putc('\n', out);
}

void patch_add(struct patch *patch, const char *const paths[SIDE_COUNT],
               const struct blob blobs[SIDE_COUNT])
{
	bool same = blobs[OLD].mode && blobs[NEW].mode && blob_equal(&blobs[OLD], &blobs[NEW]);
	bool binary = !same && (blob_is_binary(&blobs[OLD]) || blob_is_binary(&blobs[NEW]));
	struct lines lines[SIDE_COUNT] = { 0 };

	if (!same && !binary)
		lines_compare((const struct bytes[]){ blobs[OLD].bytes, blobs[NEW].bytes }, lines);
	if (patch->summary) {
		write_summary(patch->out, paths, blobs, binary ? NULL : lines);
	} else {
		write_header(patch->out, paths, blobs);
		if (binary)
			write_binary(patch, blobs);
		else if (!same)
			write_text(patch, paths, blobs, lines);
	}
	patch->files++;
	for (enum side side = OLD; side < SIDE_COUNT; side++) {
		patch->lines[side] += lines[side].changed;
		free(lines[side].items);
	}
}

static const char *plural(long count)
{
	return count == 1 ? "" : "s";
}

void patch_finish(const struct patch *patch)
{
	if (patch->summary && patch->files > 0)
		fprintf(patch->out, " %zu file%s changed, %ld insertion%s(+), %ld deletion%s(-)\n",
		        patch->files, plural((long)patch->files), patch->lines[NEW],
		        plural(patch->lines[NEW]), patch->lines[OLD], plural(patch->lines[OLD]));
}
