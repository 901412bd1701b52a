/* `sbsh diff --stat`: a line for each file, and the totals. */
#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"
#include "work/patch/parts.h"

/* One record of `git diff-tree --numstat -z`. The paths differ for a rename. */
struct numstat {
	bool is_binary;
	long added;
	long removed;
	const char *from;
	const char *to;
};

static bool is_plain(unsigned char byte)
{
	return byte > ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

void patch_add_path(struct buf *out, const char *path)
{
	const char *quote = "";

	for (const char *at = path; *at; at++)
		if (!is_plain((unsigned char)*at))
			quote = "\"";
	buf_add_str(out, quote);
	for (const char *at = path; *at; at++) {
		if (is_plain((unsigned char)*at) || *at == ' ')
			buf_add_char(out, *at);
		else
			buf_printf(out, "\\%03o", (unsigned char)*at);
	}
	buf_add_str(out, quote);
}

static const char *next_field(struct reader *in)
{
	const char *field = in->left > 0 ? in->next : "";

	reader_raw(in, strnlen(field, in->left) + 1);
	return in->bad ? "" : field;
}

static const char *after_tab(const char *text)
{
	return text_after(strchrnul(text, '\t'), "\t") ?: "";
}

static struct numstat next_numstat(struct reader *in)
{
	const char *line = next_field(in);
	const char *path = after_tab(after_tab(line));
	struct numstat numstat = { line[0] == '-', strtol(line, NULL, 10),
		                   strtol(after_tab(line), NULL, 10), path, path };

	if (!path[0]) {
		numstat.from = next_field(in);
		numstat.to = next_field(in);
	}
	return numstat;
}

static void add_line(const struct numstat *numstat, const struct work_content *base,
                     const struct work_content *work, struct buf *out)
{
	buf_add_char(out, ' ');
	patch_add_path(out, numstat->from);
	if (numstat->to != numstat->from) {
		buf_add_str(out, " => ");
		patch_add_path(out, numstat->to);
	}
	if (numstat->is_binary && numstat->to == numstat->from)
		buf_printf(out, " | binary, %" PRIu64 " -> %" PRIu64 " bytes", base->size,
		           work->size);
	else
		buf_printf(out, " | +%ld -%ld", numstat->added, numstat->removed);
	if (!base->mode || !work->mode)
		buf_add_str(out, base->mode ? " (deleted)" : " (new)");
	else if (work_git_mode(base) != work_git_mode(work))
		buf_printf(out, S_ISLNK(work->mode) ? " (symlink)" : " (mode %o)",
		           work_git_mode(work) & ALLPERMS);
	buf_add_char(out, '\n');
}

static const char *plural(long count)
{
	return count == 1 ? "" : "s";
}

void patch_summarise(const struct work *work, struct bytes numstat, struct buf *out)
{
	struct reader in = reader_of(numstat.data, numstat.len);
	long files = 0;
	long added = 0;
	long removed = 0;

	while (in.left > 0 && !in.bad) {
		struct numstat item = next_numstat(&in);
		const struct work_file *from = work_find(work, item.from);
		const struct work_file *to = work_find(work, item.to);

		if (!from || !to)
			continue;
		add_line(&item, &from->base, &to->work, out);
		files++;
		added += item.added;
		removed += item.removed;
	}
	if (files > 0)
		buf_printf(out, " %ld file%s changed, %ld insertion%s(+), %ld deletion%s(-)\n",
		           files, plural(files), added, plural(added), removed, plural(removed));
}
