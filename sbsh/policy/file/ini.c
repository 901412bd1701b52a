#include "policy/file/ini.h"

#include <iniparser/iniparser.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/text.h"
#include "policy/file/prepare.h"
#include "verdict/network/urlpath.h"

/* iniparser searches all its keys for each key that it adds, so it gets few lines at a time. */
#define BATCH_LINES 64

struct ini_reader {
	ini_handler *handler;
	void *context;
	struct error *err;

	/* The last entry, which is handed on once no more of its text can follow. */
	struct position position;
	struct buf key;
	struct buf text;
};

static int finish_entry(struct ini_reader *in)
{
	struct ini_entry entry = { in->position, in->key.len ? in->key.data : NULL,
		                   buf_str(&in->text) };

	if (in->position.line > 0)
		TRY(in->handler(in->context, &entry, in->err));
	return 0;
}

/* The dictionary has "LINE SECTION" without a value, and "LINE SECTION:LINE KEY" with one. */
static int read_entry(struct ini_reader *in, const char *name, const char *value)
{
	const char *colon = name ? strchr(name, ':') : NULL;
	char *rest;

	if (!name || (colon && !value))
		out_of_memory();
	if (!colon || colon[1] != '+') {
		TRY(finish_entry(in));
		in->position.line = (unsigned)strtoul(colon ? colon + 1 : name, &rest, 10);
		buf_resize(&in->key, 0);
		buf_resize(&in->text, 0);
		if (colon)
			buf_add_str(&in->key, rest + 1);
		else
			value = rest;
	}
	url_add_decoded(&in->text, value, strlen(value));
	return 0;
}

static void free_dictionary(dictionary **parsed)
{
	iniparser_freedict(*parsed);
}

static int read_batch(struct ini_reader *in, char *const *lines, size_t count)
{
	auto_close int fd = memfd_create("policy", MFD_CLOEXEC);
	auto_buf struct buf text = { 0 };

	for (size_t i = 0; i < count; i++) {
		buf_add_str(&text, lines[i]);
		buf_add_char(&text, '\n');
	}

	int result = fd < 0 ? -errno : fd_write_all(fd, text.data, text.len);

	if (result < 0)
		return error_set(in->err, -result, "cannot make a copy of %s", in->position.file);

	/* Version 4.1 loads by name only. */
	auto_free char *path = xasprintf("/proc/self/fd/%d", fd);
	__attribute__((cleanup(free_dictionary))) dictionary *parsed = iniparser_load(path);

	/* iniparser stops silently at a failed read or allocation. */
	if (!parsed || (size_t)parsed->n != count)
		return error_msg(in->err, "iniparser cannot read the copy of %s; is /proc mounted?",
		                 in->position.file);
	for (size_t i = 0; i < count; i++)
		TRY(read_entry(in, parsed->key[i], parsed->val[i]));
	return 0;
}

static int read_lines(struct ini_reader *in, const struct strv *lines)
{
	for (size_t at = 0; at < lines->len; at += BATCH_LINES)
		TRY(read_batch(in, lines->items + at, MIN(lines->len - at, BATCH_LINES)));
	return finish_entry(in);
}

int ini_read(const char *file, const char *text, ini_handler *handler, void *context,
             struct error *err)
{
	struct ini_reader in = { handler, context, err, .position.file = file };
	auto_strv struct strv lines = { 0 };

	TRY(prepare_lines(file, text, &lines, err));

	int result = read_lines(&in, &lines);

	buf_free(&in.key);
	buf_free(&in.text);
	return result;
}
