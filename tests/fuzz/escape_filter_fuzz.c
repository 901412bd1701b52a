/*
 * Whatever comes in, and however it is cut up, the same text comes out: valid UTF-8, with no
 * control character but \b, \t, \n and \r, and no sequence but colours and cursor movement.
 */
#include "base/text.h"
#include "ctl/report/escape_filter.h"
#include "fuzz.h"

static size_t check_sequence(const char *text)
{
	if (text[1] != '[') {
		require(text[1] && strchr("78M", text[1]));
		return 2;
	}

	size_t final = 2 + strspn(text + 2, "0123456789;:");

	require(text[final] && strchr("mABCDEFGHfd`aesu", text[final]));
	return final + 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct escape_filter at_once = { 0 };
	struct escape_filter bytewise = { 0 };
	auto_buf struct buf whole = { 0 };
	auto_buf struct buf pieces = { 0 };

	escape_filter_add(&at_once, (const char *)data, size, &whole);
	for (size_t i = 0; i < size; i++)
		escape_filter_add(&bytewise, (const char *)data + i, 1, &pieces);
	require(buf_equal(&whole, &pieces));
	for (size_t at = 0, len; at < whole.len; at += len) {
		uint32_t code = 0;

		len = text_decode(whole.data + at, whole.len - at, &code);
		require(len > 0 && (code < 0x7f || code >= 0xa0));
		if (code == '\033')
			len = check_sequence(whole.data + at);
		else
			require(code >= ' ' || (code && strchr("\b\t\n\r", (int)code)));
	}
	return 0;
}
