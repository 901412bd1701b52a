/*
 * The clean copy that iniparser reads. Each statement gets a key of its own, since a repeated key
 * would replace the first; long text comes in pieces, since lines end at 1,022 bytes; and every
 * byte that some version takes for syntax is written as %HH.
 */
#include "policy/file/ini.h"

#include <ctype.h>
#include <iniparser/iniparser.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"

#define PIECE_BYTES 300
/* iniparser searches all its keys for each one that it adds, so it gets few at a time. */
#define BATCH_STATEMENTS 100

static void write_piece(struct buf *copy, const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		unsigned char byte = (unsigned char)text[i];

		if (isgraph(byte) && byte < 0x80 && !strchr("%#;\"'\\[]=", byte))
			buf_add_char(copy, text[i]);
		else
			buf_printf(copy, "%%%02x", byte);
	}
}

static void read_piece(struct buf *out, const char *piece)
{
	for (; *piece; piece++) {
		if (piece[0] == '%' && piece[1] && piece[2]) {
			buf_add_char(out,
			             (char)strtol((char[]){ piece[1], piece[2], 0 }, NULL, 16));
			piece += 2;
		} else {
			buf_add_char(out, *piece);
		}
	}
}

static void write_statement(struct buf *copy, size_t index, const char *text)
{
	size_t len = strlen(text);

	for (size_t at = 0; at < len; at += PIECE_BYTES) {
		buf_printf(copy, "%zu.%zu = ", index, at);
		write_piece(copy, text + at, MIN(len - at, PIECE_BYTES));
		buf_add_char(copy, '\n');
	}
}

static int read_statement(struct ini *ini, const dictionary *parsed, size_t index,
                          struct error *err)
{
	struct ini_statement *statement = &ini->statements[index];
	size_t len = strlen(statement->text);
	auto_buf struct buf text = { 0 };

	for (size_t at = 0; at < len; at += PIECE_BYTES) {
		auto_free char *key = xasprintf("policy:%zu.%zu", index, at);

		/* A value for which iniparser found no memory is NULL, whatever the default. */
		read_piece(&text, iniparser_getstring(parsed, key, NULL) ?: "");
	}
	if (text.len != len)
		return error_msg(err, "%s:%u: iniparser lost part of this line", ini->file,
		                 statement->line);
	statement->text = arena_strdup(ini->arena, buf_str(&text));
	return 0;
}

static int load_batch(struct ini *ini, size_t from, size_t to, struct error *err)
{
	auto_close int fd = memfd_create("policy", MFD_CLOEXEC);
	auto_buf struct buf copy = { 0 };

	if (fd < 0)
		return error_set(err, errno, "cannot make a copy of %s", ini->file);
	buf_add_str(&copy, "[policy]\n");
	for (size_t i = from; i < to; i++)
		write_statement(&copy, i, ini->statements[i].text);

	int result = fd_write_all(fd, copy.data, copy.len);

	if (result < 0)
		return error_set(err, -result, "cannot make a copy of %s", ini->file);

	/* Version 4.1 loads by name only. */
	auto_free char *path = xasprintf("/proc/self/fd/%d", fd);
	dictionary *parsed = iniparser_load(path);

	if (!parsed)
		return error_msg(err, "iniparser cannot read the copy of %s; is /proc mounted?",
		                 ini->file);
	for (size_t i = from; i < to && result == 0; i++)
		result = read_statement(ini, parsed, i, err);
	iniparser_freedict(parsed);
	return result;
}

int ini_load(struct ini *ini, const char *bytes, size_t len, struct error *err)
{
	TRY(ini_scan(ini, bytes, len, err));
	for (size_t from = 0; from < ini->len; from += BATCH_STATEMENTS)
		TRY(load_batch(ini, from, MIN(from + BATCH_STATEMENTS, ini->len), err));
	return 0;
}
