#include "base/secret/mask.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/secret/locked.h"
#include "base/secret/wrapping.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define TOKEN ALPHANUMERIC "-._~+/=:%\\"
/* The most bytes that an encoding makes of one byte. */
#define GROWTH_MAX 6

struct mask_form {
	char *real;
	char *shown;
	size_t len;
	bool is_base64; /* Blanks alone may wrap it too, as in `echo $(base64)`. */
};

/* Each writes to zeroed memory that has room. */
struct encoding {
	void (*encode)(const struct encoding *how, const char *text, char *out);
	const char *alphabet;
	unsigned offset;
};

static void as_it_is(const struct encoding *how, const char *text, char *out)
{
	(void)how;
	memcpy(out, text, strlen(text) + 1);
}

/* The digits that depend on the text alone, when it starts offset bytes into a group of three. */
static void as_base64(const struct encoding *how, const char *text, char *out)
{
	size_t bits = strlen(text) * 8;

	for (size_t bit = (size_t)how->offset * 4 % 6; bit + 6 <= bits; bit += 6) {
		const unsigned char *at = (const unsigned char *)text + bit / 8;

		*out++ = how->alphabet[(at[0] << 8 | at[1]) >> (10 - bit % 8) & 63];
	}
}

static void as_percent(const struct encoding *how, const char *text, char *out)
{
	for (; *text; text++) {
		if (strchr(how->alphabet, *text))
			*out++ = *text;
		else
			out += sprintf(out, "%%%02X", (unsigned char)*text);
	}
}

/* The alphabet is what gets a backslash before it. */
static void as_json(const struct encoding *how, const char *text, char *out)
{
	for (; *text; text++) {
		if (*text == '\n' || strchr(how->alphabet, *text))
			*out++ = '\\';
		*out++ = (char)(*text == '\n' ? 'n' : *text);
	}
}

static const struct encoding encodings[] = {
	{ as_it_is, NULL, 0 },
	{ as_base64, ALPHANUMERIC "+/", 0 },
	{ as_base64, ALPHANUMERIC "+/", 1 },
	{ as_base64, ALPHANUMERIC "+/", 2 },
	{ as_base64, ALPHANUMERIC "-_", 0 },
	{ as_base64, ALPHANUMERIC "-_", 1 },
	{ as_base64, ALPHANUMERIC "-_", 2 },
	{ as_percent, ALPHANUMERIC "-._~", 0 },
	{ as_percent, ALPHANUMERIC "-._~/", 0 },
	{ as_json, "\"\\", 0 },
	{ as_json, "\"\\/", 0 },
};

static bool has_form(const struct mask *mask, const char *real)
{
	for (size_t i = 0; i < mask->count; i++)
		if (strcmp(mask->forms[i].real, real) == 0)
			return true;
	return false;
}

static void insert_form(struct mask *mask, struct mask_form form)
{
	size_t at = mask->count++;

	mask->forms = xreallocarray(mask->forms, mask->count, sizeof(form));
	for (; at > 0 && mask->forms[at - 1].len > form.len; at--)
		mask->forms[at] = mask->forms[at - 1];
	mask->forms[at] = form;
	mask->longest = mask->forms[mask->count - 1].len;
	mask->beyond_tokens |= strspn(form.real, TOKEN) < form.len;

	uint16_t bit = (uint16_t)(1 << mask->count % 16);

	mask->first[(unsigned char)form.real[0]] |= bit;
	mask->second[(unsigned char)form.real[1]] |= bit;
	for (const char *start = WRAP_STARTS; *start; start++)
		mask->second[(unsigned char)*start] |= bit;
}

int mask_add(struct mask *mask, const char *value, const char *placeholder)
{
	size_t room = strlen(value) * GROWTH_MAX + 1;

	for (const struct encoding *how = encodings; how < encodings + ARRAY_LEN(encodings);
	     how++) {
		struct mask_form form = { .real = locked_alloc(room),
			                  .is_base64 = how->encode == as_base64 };

		if (!form.real)
			return -errno;
		how->encode(how, value, form.real);
		form.len = strlen(form.real);
		if (form.len < 2 || has_form(mask, form.real)) {
			locked_free(form.real);
			continue;
		}
		form.shown = xcalloc(room, 1);
		how->encode(how, placeholder, form.shown);
		for (size_t at = strlen(form.shown); at < form.len; at++)
			form.shown[at] = 'x';
		insert_form(mask, form);
		sampling_add(&mask->sampling, form.real, form.len);
	}
	return 0;
}

void mask_free(struct mask *mask)
{
	for (size_t i = 0; i < mask->count; i++) {
		locked_free(mask->forms[i].real);
		free(mask->forms[i].shown);
	}
	free(mask->forms);
	*mask = (struct mask){ 0 };
}

enum match {
	MATCH_NONE,
	MATCH_START, /* The text ends within the form. */
	MATCH_WHOLE,
};

/* Passes over line wraps. Unless shown is NULL, puts the placeholder there as it goes. */
static enum match follow(const struct mask_form *form, const char *text, size_t len, char *shown)
{
	for (size_t at = 0, i = 0; i < form->len; at++, i++) {
		if (at < len && text[at] != form->real[i] && (form->is_base64 || text[at] != ' '))
			at += wrap_len(text + at, len - at);
		if (at == len)
			return MATCH_START;
		if (text[at] != form->real[i])
			return MATCH_NONE;
		if (shown)
			shown[at] = form->shown[i];
	}
	return MATCH_WHOLE;
}

/*
 * The next place where a form may start, or len. The last byte is always such a place. Bytes before
 * *suspect_end have been sampled already.
 */
static size_t next_candidate(const struct mask *mask, const char *text, size_t len, size_t at,
                             size_t *suspect_end)
{
	const unsigned char *bytes = (const unsigned char *)text;

	while (at + 1 < len) {
		if (at >= *suspect_end)
			at = sampling_skip(&mask->sampling, text, len, at, suspect_end);
		for (size_t end = MIN(*suspect_end, len - 1); at < end; at++)
			if (mask->first[bytes[at]] & mask->second[bytes[at + 1]])
				return at;
	}
	return at;
}

struct findings {
	bool has_secret;
	size_t unfinished; /* Where the text's end may be the start of a secret; else its length. */
};

/*
 * Searches one copy and writes to another, so that overlapping secrets are all found. shown may be
 * NULL.
 */
static struct findings cover(const struct mask *mask, const char *real, char *shown, size_t len)
{
	struct findings found = { .unfinished = len };
	size_t suspect_end = 0;

	for (size_t at = 0;
	     mask->count > 0 && (at = next_candidate(mask, real, len, at, &suspect_end)) < len;
	     at++) {
		FOR_EACH(form, mask->forms, mask->count) {
			if (real[at] != form->real[0])
				continue;

			enum match match = follow(form, real + at, len - at, NULL);

			if (match == MATCH_START)
				found.unfinished = MIN(found.unfinished, at);
			found.has_secret |= match == MATCH_WHOLE;
			if (match == MATCH_WHOLE && shown)
				follow(form, real + at, len - at, shown + at);
		}
	}
	return found;
}

void mask_apply(const struct mask *mask, char *data, size_t len)
{
	auto_wipe struct buf real = { 0 };

	if (!cover(mask, data, NULL, len).has_secret)
		return;
	buf_add(&real, data, len);
	cover(mask, real.data, data, len);
}

/* The length of the longest end of data that any secret of this size and kind could start with. */
static size_t unfinished_word(const struct mask *mask, const char *data, size_t len)
{
	size_t tail = 0;

	for (; tail < len && tail + 1 < mask->longest; tail++) {
		unsigned char byte = (unsigned char)data[len - tail - 1];

		if (byte < ' ' || (!mask->beyond_tokens && !strchr(TOKEN, byte)))
			break;
	}
	return tail;
}

static size_t waiting_discreetly(const struct mask *mask, const char *data, size_t len)
{
	size_t word = unfinished_word(mask, data, len);
	size_t base64 = wrapped_base64_tail(data, len, mask->longest);

	return MAX(word, base64);
}

static bool passes_as_it_is(const struct mask *mask, const char *data, size_t len, bool flush)
{
	if (!flush && mask->discreet && waiting_discreetly(mask, data, len) > 0)
		return false;

	struct findings found = cover(mask, data, NULL, len);

	return !found.has_secret && (flush || found.unfinished == len);
}

struct bytes mask_stream_feed(struct mask_stream *stream, const struct mask *mask, const char *data,
                              size_t len, bool flush)
{
	if (stream->done == stream->real.len) {
		mask_stream_free(stream);
		if (passes_as_it_is(mask, data, len, flush))
			return (struct bytes){ data, len };
	}

	size_t from = stream->given - stream->done;

	buf_drop_front(&stream->real, stream->done);
	buf_add_wiping(&stream->real, data, len);
	if (stream->shown.len > 0) {
		buf_drop_front(&stream->shown, stream->done);
		buf_add_wiping(&stream->shown, data, len);
	}
	len = stream->real.len;

	struct findings found = cover(mask, buf_str(&stream->real), NULL, len);
	size_t unfinished = found.unfinished;

	if (found.has_secret && stream->shown.len == 0)
		buf_add_wiping(&stream->shown, stream->real.data, len);
	if (found.has_secret)
		cover(mask, stream->real.data, stream->shown.data, len);

	const char *shown = buf_str(stream->shown.len > 0 ? &stream->shown : &stream->real);
	size_t ready = mask->discreet ? len - waiting_discreetly(mask, stream->real.data, len)
	                              : unfinished;

	stream->given = flush ? len : MAX(from, ready);
	stream->done = flush ? len : MIN(unfinished, stream->given);
	return (struct bytes){ shown + from, stream->given - from };
}

static void keep_from(struct buf *buf, size_t start)
{
	struct buf rest = { 0 };

	if (buf->len > start)
		buf_add(&rest, buf->data + start, buf->len - start);
	buf_wipe(buf);
	*buf = rest;
}

void mask_stream_trim(struct mask_stream *stream)
{
	keep_from(&stream->real, stream->done);
	keep_from(&stream->shown, stream->done);
	stream->given -= stream->done;
	stream->done = 0;
}

void mask_stream_free(struct mask_stream *stream)
{
	buf_wipe(&stream->real);
	buf_wipe(&stream->shown);
	stream->given = stream->done = 0;
}
