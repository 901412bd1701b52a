#include "proxy/git/receive_pack.h"

#include "base/text.h"
#include "verdict/network/push_rule.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define LENGTH_DIGITS 4
#define SHA1_DIGITS 40
#define SHA256_DIGITS 64
#define GZIP_FIRST_BYTE '\x1f'
#define GZIP_WINDOW (MAX_WBITS + 16)
#define FLUSH "0000"
#define TOO_LONG "its list of refs is longer than 64 KiB; push fewer at a time"

static void reject(struct receive_pack *self, const char *fault)
{
	self->phase = RECEIVE_PACK_MALFORMED;
	self->fault = fault;
}

/* What follows an object's id, or NULL. */
static const char *after_id(const char *text)
{
	size_t len = strspn(text, HEX_DIGITS);

	return len == SHA1_DIGITS || len == SHA256_DIGITS ? text + len : NULL;
}

static void take_command(struct receive_pack *self, const char *line)
{
	const char *old_end = after_id(line);
	const char *new_end = old_end && *old_end == ' ' ? after_id(old_end + 1) : NULL;

	if (!new_end || *new_end != ' ' || new_end - old_end - 1 != old_end - line)
		reject(self, "it has a line that is no command of git's");
	else if (!ref_is_valid(new_end + 1))
		reject(self, "it has a ref whose name is not valid");
	else
		strv_add(&self->refs, new_end + 1);
}

static void take_capabilities(struct receive_pack *self, const char *list)
{
	self->has_options |= strstr(list, "push-options") != NULL;
	self->wants_report |= strstr(list, "report-status") != NULL;
	self->wants_side_band |= strstr(list, "side-band-64k") != NULL;
}

/*
 * Git joins these lines and finds the commands between a blank one and the last signature. Here
 * every line that starts as a command does is taken for one, wherever it stands.
 */
static void take_certificate_line(struct receive_pack *self, char *line, size_t len)
{
	if (len == 0 || strcspn(line, "\n") != len - 1 || line[len - 1] != '\n') {
		reject(self, "its certificate is not sent a line at a time");
		return;
	}
	line[len - 1] = '\0';
	self->in_certificate = !streq(line, "push-cert-end");
	self->has_options |= text_after(line, "push-option") != NULL;
	if (strspn(line, HEX_DIGITS) >= SHA1_DIGITS)
		take_command(self, line);
}

static void take_line(struct receive_pack *self, char *line, size_t len)
{
	size_t text_len = strlen(line);

	if (text_len < len && text_len + 1 + strlen(line + text_len + 1) < len) {
		reject(self, "it has a line with several NULs");
		return;
	}
	if (text_len < len)
		take_capabilities(self, line + text_len + 1);
	else if (len > 0 && line[len - 1] == '\n')
		line[len - 1] = '\0';

	const char *shallow = text_after(line, "shallow ");
	const char *shallow_end = shallow ? after_id(shallow) : NULL;

	if (streq(line, "push-cert"))
		self->in_certificate = true;
	else if (!shallow_end || *shallow_end)
		take_command(self, line);
}

/* False if the next packet has not yet come in full. */
static bool take_packet(struct receive_pack *self)
{
	const char *packet = buf_str(&self->text) + self->parsed;
	size_t left = self->text.len - self->parsed;
	char digits[LENGTH_DIGITS + 1] = "";

	if (left < LENGTH_DIGITS)
		return false;
	memcpy(digits, packet, LENGTH_DIGITS);

	size_t len = strtoul(digits, NULL, 16);

	if (streq(digits, FLUSH)) {
		self->phase = RECEIVE_PACK_WHOLE;
	} else if (strspn(digits, HEX_DIGITS) < LENGTH_DIGITS || len <= LENGTH_DIGITS) {
		reject(self, "it is not in git's protocol");
	} else if (len <= left) {
		auto_buf struct buf line = { 0 };

		buf_add(&line, packet + LENGTH_DIGITS, len - LENGTH_DIGITS);
		(self->in_certificate ? take_certificate_line : take_line)(self, line.data,
		                                                           line.len);
		self->parsed += len;
	}
	return len <= left;
}

/* False if no more text can come. */
static bool inflate_piece(struct receive_pack *self, struct bytes piece)
{
	z_stream *gzip = self->gzip;
	size_t room = RECEIVE_PACK_BYTES_MAX - self->text.len;

	gzip->next_in = (Bytef *)piece.data;
	gzip->avail_in = (uInt)piece.len;
	gzip->next_out = (Bytef *)buf_reserve(&self->text, room);
	gzip->avail_out = (uInt)room;

	int result = inflate(gzip, Z_SYNC_FLUSH);

	buf_resize(&self->text, RECEIVE_PACK_BYTES_MAX - gzip->avail_out);
	return result == Z_OK || result == Z_BUF_ERROR;
}

/* No packet starts as gzip does, so a server that is told otherwise finds no command. */
static void detect_gzip(struct receive_pack *self, char first_byte)
{
	if (first_byte != GZIP_FIRST_BYTE)
		return;
	self->gzip = xcalloc(1, sizeof(*self->gzip));
	if (inflateInit2(self->gzip, GZIP_WINDOW) != Z_OK)
		out_of_memory();
}

void receive_pack_feed(struct receive_pack *self, struct bytes piece)
{
	bool goes_on = true;

	if (self->phase != RECEIVE_PACK_READING || piece.len == 0)
		return;
	if (self->fed == 0)
		detect_gzip(self, piece.data[0]);
	if (piece.len > RECEIVE_PACK_BYTES_MAX - self->fed)
		piece.len = RECEIVE_PACK_BYTES_MAX - self->fed;
	self->fed += piece.len;
	if (self->gzip)
		goes_on = inflate_piece(self, piece);
	else
		buf_add(&self->text, piece.data, piece.len);
	while (take_packet(self) && self->phase == RECEIVE_PACK_READING)
		continue;
	if (self->phase != RECEIVE_PACK_READING)
		return;
	if (self->fed == RECEIVE_PACK_BYTES_MAX || self->text.len == RECEIVE_PACK_BYTES_MAX)
		reject(self, TOO_LONG);
	else if (!goes_on)
		reject(self, "its gzip stream ends within the list of refs");
}

void receive_pack_free(struct receive_pack *self)
{
	if (self->gzip)
		inflateEnd(self->gzip);
	free(self->gzip);
	strv_free(&self->refs);
	buf_free(&self->text);
}

static void add_to_report(const struct receive_pack *self, const char *line, struct buf *out)
{
	size_t len = *line ? LENGTH_DIGITS + strlen(line) : 0;

	/* The side band wraps each packet, and the flush too, in a packet of channel 1. */
	if (self->wants_side_band)
		buf_printf(out, "%04zx\1", LENGTH_DIGITS + 1 + LENGTH_DIGITS + strlen(line));
	buf_printf(out, "%04zx%s", len, line);
}

void receive_pack_reject(const struct receive_pack *self, const struct strv *reasons,
                         struct buf *out)
{
	add_to_report(self, "unpack ok\n", out);
	for (size_t i = 0; i < self->refs.len; i++) {
		auto_free char *line =
			xasprintf("ng %s %.200s\n", self->refs.items[i], reasons->items[i]);

		add_to_report(self, line, out);
	}
	add_to_report(self, "", out);
	if (self->wants_side_band)
		buf_add_str(out, FLUSH);
}
