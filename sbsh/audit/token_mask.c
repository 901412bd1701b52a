#include "audit/token_mask.h"

#include <string.h>
#include <sys/param.h>

#include "audit/token_shapes.h"
#include "base/text.h"

/* Room for a key's headers, or for a file's name before each line. */
#define KEY_GAP_MAX 1024
#define KEY_LINE_MIN 40
#define KEY_PIECE_MIN 16

/* Two in five of the digits of random base64 are capitals, and few of a path's or a command's. */
static bool is_key_line(struct token_run run)
{
	return run.len >= KEY_LINE_MIN && run.capitals >= run.len / 8 && run.slashes <= run.len / 4;
}

/* The last line may be as short as a word, so it has to stand alone. text is at its end. */
static bool is_last_key_line(const struct token_scan *scan, struct token_text *text,
                             struct token_run run)
{
	if (!scan->follows_key_line)
		return false;
	if (run.len >= KEY_PIECE_MIN && run.capitals >= run.len / 4)
		return true;

	bool is_padded = token_text_skip(text, "==") || token_text_skip(text, "=");
	bool ends_line = token_text_skip_one_of(text, "\r\n\\\"'") ||
	                 token_text_skip(text, "-----") || token_text_skip(text, " -----");

	return ends_line && (is_padded || (run.capitals > 0 && !scan->has_words_since));
}

/* At the start of a word between a key's markers. Returns whether it is a part of the key. */
static bool judge_word(struct token_scan *scan, struct token_text *text, enum text_end end)
{
	size_t start = text->at;
	struct token_run run = token_text_skip_run(text, ALPHABET_BASE64, TOKEN_RUN_MAX);
	bool is_line = is_key_line(run);
	bool is_key = run.len > 0 && (is_line || (end == TEXT_IS_CUT && text->ran_out) ||
	                              is_last_key_line(scan, text, run));

	text->at = start;
	if (!is_key) {
		scan->has_words_since |= run.capitals + run.small_letters > 0;
		return false;
	}
	scan->within = ALPHABET_BASE64;
	scan->key_bytes_left = KEY_GAP_MAX;
	scan->follows_key_line = is_line;
	scan->has_words_since = false;
	return true;
}

static bool step_in_key(struct token_scan *scan, struct token_text *text, enum text_end end)
{
	if (token_text_skip(text, "--END") || token_text_skip(text, "-- END")) {
		scan->key_bytes_left = 0;
		return true;
	}
	scan->key_bytes_left--;
	if (token_text_skip(text, "\\n") || token_text_skip(text, "\\r") ||
	    token_text_skip(text, "\\t")) {
		scan->within_word = false;
		return true;
	}
	if (!scan->within_word && judge_word(scan, text, end))
		return true;

	size_t start = text->at;

	scan->within_word = token_text_skip_run(text, ALPHABET_BASE64, 1).len > 0;
	text->at = start;
	return false;
}

/* Goes past one byte, or to the start of what is to be masked. */
static void step(struct token_scan *scan, struct token_text *text, enum text_end end)
{
	if (scan->key_bytes_left > 0 && step_in_key(scan, text, end))
		return;

	enum token_alphabet found = token_shape_match(text, end == TEXT_IS_CUT);

	if (found == ALPHABET_BASE64)
		*scan = (struct token_scan){ .key_bytes_left = KEY_GAP_MAX };
	else if (found != ALPHABET_NONE)
		scan->within = found;
	else
		text->at++;
}

/* Returns false if the token may go on in the next piece. */
static bool mask_rest(struct token_scan *scan, char *data, size_t len)
{
	struct token_text text = { data, len, scan->at, false };

	token_text_skip_run(&text, scan->within, SIZE_MAX);
	memset(data + scan->at, '*', text.at - scan->at);
	scan->at = text.at;
	return !text.ran_out;
}

/* Stops before a step that depends on text which is yet to come. */
static void scan_text(struct token_scan *scan, char *data, size_t len, enum text_end end)
{
	while (scan->at < len) {
		if (scan->within && !mask_rest(scan, data, len) && end == TEXT_GOES_ON)
			return;
		scan->within = ALPHABET_NONE;
		if (scan->key_bytes_left == 0)
			scan->at = token_shape_next(data, len, scan->at);

		struct token_text text = { data, len, scan->at, false };
		struct token_scan next = *scan;

		step(&next, &text, end);
		if (text.ran_out && end == TEXT_GOES_ON)
			return;
		*scan = next;
		scan->at = MIN(text.at, len);
	}
}

void token_mask(char *data, size_t len, enum text_end end)
{
	scan_text(&(struct token_scan){ 0 }, data, len, end);
}

struct bytes token_stream_feed(struct token_stream *stream, struct bytes piece, enum text_end end)
{
	struct token_scan *scan = &stream->scan;
	struct buf *text = &stream->text;
	size_t done = scan->at - MIN(scan->at, SHAPE_CONTEXT_BYTES);
	size_t from = stream->given - done;

	buf_drop_front(text, done);
	scan->at -= done;
	buf_add(text, piece.data, piece.len);
	scan_text(scan, text->data, text->len, end);

	size_t head = scan->within || scan->key_bytes_left > 0 ? 0 : SHAPE_HEAD_BYTES;
	size_t ready = MIN(scan->at + head, text->len);

	if (ready < text->len)
		ready = text_whole_chars(text->data, ready);
	stream->given = MAX(from, ready);
	return (struct bytes){ text->data + from, stream->given - from };
}

void token_stream_free(struct token_stream *stream)
{
	buf_free(&stream->text);
	*stream = (struct token_stream){ 0 };
}
