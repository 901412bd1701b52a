#include "audit/read/scan.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

#include "audit/read/lines.h"
#include "audit/read/parts.h"
#include "audit/read/reorder.h"
#include "audit/read/rotation.h"
#include "base/contract.h"
#include "base/text.h"
#include "policy/file/fault.h"

#define FOLLOW_PAUSE_MS 200

struct scan {
	struct scan_sink sink;
	struct parts parts;
	struct reorder order;
	bool saw_summary;
};

struct scan *scan_new(const struct scan_sink *sink)
{
	struct scan *scan = xcalloc(1, sizeof(*scan));

	scan->sink = *sink;
	reorder_init(&scan->order);
	return scan;
}

static void release(struct scan *scan, bool drain)
{
	for (struct held *held; (held = reorder_take(&scan->order, drain)); free(held))
		scan->sink.take(scan->sink.context, &held->entry);
}

void scan_line(struct scan *scan, const char *path, uint64_t number, struct bytes line)
{
	struct entry entry = { .path = path, .number = number };
	auto_buf struct buf joined = { 0 };

	entry_read(&entry, line);
	if (entry.kind == ENTRY_SUMMARY && !scan->saw_summary)
		say("%s:%" PRIu64 ": summaries from the shared syslog are passed over; whole "
		    "records come from the ruleset `sbsh` in /etc/rsyslog.d/sbsh.conf",
		    path, number);
	scan->saw_summary |= entry.kind == ENTRY_SUMMARY;
	if (entry.kind == ENTRY_FOREIGN || entry.kind == ENTRY_SUMMARY)
		return;
	if (entry.kind == ENTRY_PART) {
		if (!parts_add(&scan->parts, &entry, &joined))
			return;
		entry_read_joined(&entry, buf_bytes(&joined));
	}
	if (entry.kind != ENTRY_RECORD) {
		entry.kind = ENTRY_DAMAGED;
	} else if (entry.from_syslog) {
		reorder_add(&scan->order, &entry);
		release(scan, false);
		return;
	} else {
		release(scan, true);
	}
	scan->sink.take(scan->sink.context, &entry);
}

static int read_lines(struct scan *scan, struct lines *lines, const char *path, bool is_complete,
                      struct error *err)
{
	struct bytes line;
	int result;

	while ((result = lines_next(lines, &line, err)) > 0)
		scan_line(scan, path, lines->number, line);
	if (result == 0 && is_complete && lines_rest(lines, &line))
		scan_line(scan, path, lines->number, line);
	return result;
}

static int read_file(struct scan *scan, const char *file, const char *path, struct error *err)
{
	auto_lines struct lines lines;

	TRY(lines_open(&lines, file, err));
	return read_lines(scan, &lines, path, true, err);
}

static bool is_open(const struct lines *lines, const char *path)
{
	struct stat named;
	struct stat opened;

	return stat(path, &named) == 0 && fstat(lines->fd, &opened) == 0 &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

/* Until the new file has something in it, a writer may still be at the old one. */
static bool has_successor(const struct lines *lines, const char *path)
{
	struct stat named;

	return !streq(path, "-") && stat(path, &named) == 0 && named.st_size > 0 &&
	       !is_open(lines, path);
}

/* Finishes the open file, and any that were rotated after it, and opens the current one. */
static int move_on(struct scan *scan, struct lines *lines, const char *path, struct error *err)
{
	auto_strv struct strv files = { 0 };
	bool is_newer = false;

	if (lines->fd >= 0)
		TRY(read_lines(scan, lines, path, true, err));
	rotation_list(path, &files);
	for (size_t i = 0; i + 1 < files.len; i++) {
		if (is_newer)
			TRY(read_file(scan, files.items[i], path, err));
		is_newer = is_newer || is_open(lines, files.items[i]);
	}
	lines_close(lines);

	int result = lines_open(lines, path, err);

	return result == -ENOENT ? 0 : result;
}

static int follow(struct scan *scan, const char *path, bool may_be_missing, struct error *err)
{
	auto_lines struct lines lines;
	int result = lines_open(&lines, path, err);

	if (result < 0 && !(result == -ENOENT && may_be_missing))
		return result;
	for (;;) {
		if (has_successor(&lines, path))
			TRY(move_on(scan, &lines, path, err));
		lines_rewind_if_cut(&lines);
		if (lines.fd >= 0)
			TRY(read_lines(scan, &lines, path, false, err));
		release(scan, true);
		if (!scan->sink.caught_up(scan->sink.context))
			return 0;
		poll(NULL, 0, FOLLOW_PAUSE_MS);
	}
}

int scan_files(struct scan *scan, const struct strv *paths, struct error *err)
{
	for (size_t i = 0; i < paths->len; i++) {
		const char *path = paths->items[i];
		bool is_last = i + 1 == paths->len;
		bool may_be_missing = is_last && i > 0 && text_after(paths->items[i - 1], path);
		int result = is_last && scan->sink.caught_up
		                     ? follow(scan, path, may_be_missing, err)
		                     : read_file(scan, path, path, err);

		if (result < 0 && !(result == -ENOENT && may_be_missing)) {
			struct error cause = *err;

			error_format(err, 0, "%s: %s", path, cause.text);
			return result;
		}
	}
	return 0;
}

uint64_t scan_finish(struct scan *scan)
{
	release(scan, true);
	parts_finish(&scan->parts);
	reorder_free(&scan->order);

	uint64_t lost = scan->parts.lost;

	free(scan);
	return lost;
}

bool scan_is_syslog(const char *path)
{
	auto_lines struct lines lines = { .fd = -1 };
	struct entry entry = { 0 };
	struct bytes line;
	struct error err;
	struct stat st;

	if (streq(path, "-") || stat(path, &st) < 0 || !S_ISREG(st.st_mode) ||
	    lines_open(&lines, path, &err) < 0 || lines_next(&lines, &line, &err) <= 0)
		return false;
	entry_read(&entry, line);
	return entry.from_syslog;
}
