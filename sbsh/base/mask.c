#include "base/mask.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/locked.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define TOKEN ALPHANUMERIC "-._~+/=:%\\"
/* The most bytes that an encoding spends on one. */
#define GROWTH_MAX 6

struct mask_form {
	char *real;
	char *shown;
	size_t len;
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
}

int mask_add(struct mask *mask, const char *value, const char *placeholder)
{
	size_t room = strlen(value) * GROWTH_MAX + 1;

	for (const struct encoding *how = encodings; how < encodings + ARRAY_LEN(encodings);
	     how++) {
		struct mask_form form = { .real = locked_alloc(room) };

		if (!form.real)
			return -errno;
		how->encode(how, value, form.real);
		form.len = strlen(form.real);
		if (form.len == 0 || has_form(mask, form.real)) {
			locked_free(form.real);
			continue;
		}
		form.shown = xcalloc(room, 1);
		how->encode(how, placeholder, form.shown);
		for (size_t at = strlen(form.shown); at < form.len; at++)
			form.shown[at] = 'x';
		insert_form(mask, form);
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

/* Looks in one copy and writes to another, so that secrets which overlap are all found. */
static void cover(const struct mask *mask, const char *real, char *shown, size_t len)
{
	for (size_t i = 0; i < mask->count; i++) {
		const struct mask_form *form = &mask->forms[i];

		for (const char *at = real;
		     (at = memmem(at, len - (size_t)(at - real), form->real, form->len)); at++)
			memcpy(shown + (at - real), form->shown, form->len);
	}
}

static bool has_secret(const struct mask *mask, const char *data, size_t len)
{
	for (size_t i = 0; len > 0 && i < mask->count; i++)
		if (memmem(data, len, mask->forms[i].real, mask->forms[i].len))
			return true;
	return false;
}

void mask_apply(const struct mask *mask, char *data, size_t len)
{
	auto_wipe struct buf real = { 0 };

	if (!has_secret(mask, data, len))
		return;
	buf_add(&real, data, len);
	cover(mask, real.data, data, len);
}

/* The length of the longest end of data that a secret starts with and goes beyond. */
static size_t unfinished(const struct mask *mask, const char *data, size_t len)
{
	size_t longest = 0;

	for (size_t i = 0; i < mask->count; i++) {
		const struct mask_form *form = &mask->forms[i];

		for (size_t tail = len < form->len ? len : form->len - 1; tail > longest; tail--)
			if (data[len - tail] == form->real[0] &&
			    memcmp(data + len - tail, form->real, tail) == 0)
				longest = tail;
	}
	return longest;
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

static size_t waiting(const struct mask *mask, const char *data, size_t len, bool flush)
{
	if (flush)
		return 0;
	return mask->discreet ? unfinished_word(mask, data, len) : unfinished(mask, data, len);
}

struct bytes mask_stream_feed(struct mask_stream *stream, const struct mask *mask, const char *data,
                              size_t len, bool flush)
{
	if (stream->given == stream->real.len) {
		mask_stream_free(stream);
		if (waiting(mask, data, len, flush) == 0 && !has_secret(mask, data, len))
			return (struct bytes){ data, len };
	}
	buf_drop_front(&stream->real, stream->given);
	buf_drop_front(&stream->shown, stream->given);
	buf_add_wiping(&stream->real, data, len);
	buf_add_wiping(&stream->shown, data, len);
	len = stream->real.len;
	cover(mask, stream->real.data, stream->shown.data, len);
	stream->given = len - waiting(mask, stream->real.data, len, flush);
	return (struct bytes){ stream->shown.data, stream->given };
}

void mask_stream_free(struct mask_stream *stream)
{
	buf_wipe(&stream->real);
	buf_wipe(&stream->shown);
	stream->given = 0;
}
