#include "ctl/log/time_option.h"

#include <ctype.h>
#include <time.h>

#include "base/text.h"
#include "policy/file/quantity.h"

static bool parse_date(const char *text, time_t *ret_time)
{
	static const char *const forms[] = { "%FT%T", "%F %T", "%FT%R", "%F %R", "%F" };

	for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
		struct tm date = { .tm_isdst = -1 };
		const char *rest = strptime(text, forms[i], &date);

		if (!rest)
			continue;
		if (*rest == '.')
			rest += 1 + strspn(rest + 1, "0123456789");
		if (!*rest) {
			*ret_time = mktime(&date);
			return true;
		}
		rest = strptime(rest, "%z", &date);

		long offset = date.tm_gmtoff;

		*ret_time = timegm(&date) - offset;
		return rest && !*rest;
	}
	return false;
}

static bool parse_moment(const char *text, time_t *ret_time)
{
	time_t now = time(NULL);
	const char *ago = strstr(text, " ago");
	auto_free char *span = xstrndup(text, ago && !ago[4] ? (size_t)(ago - text) : strlen(text));
	struct tm day = { 0 };
	uint64_t ms;

	if (streq(text, "today") || streq(text, "yesterday")) {
		localtime_r(&now, &day);
		*ret_time = mktime(&(struct tm){ .tm_year = day.tm_year,
		                                 .tm_mon = day.tm_mon,
		                                 .tm_mday = day.tm_mday - streq(text, "yesterday"),
		                                 .tm_isdst = -1 });
		return true;
	}
	if (streq(text, "now"))
		return *ret_time = now, true;
	/* A bare number might be meant as a year. */
	if (isdigit((unsigned char)*span) && span[strspn(span, "0123456789")] &&
	    quantity_parse(&quantity_milliseconds, span, &ms)) {
		*ret_time = ms / 1000 < (uint64_t)now ? now - (time_t)(ms / 1000) : 0;
		return true;
	}
	return parse_date(text, ret_time);
}

int time_option_read(const char *text, char ret_stamp[ENTRY_WORD_SIZE], struct error *err)
{
	struct tm utc;
	time_t moment;

	if (!text)
		return 0;
	if (!parse_moment(text, &moment) || !gmtime_r(&moment, &utc))
		return error_msg(err, "'%s' is no time; write 2026-01-31, '2026-01-31 14:00' or 2h",
		                 text);
	strftime(ret_stamp, ENTRY_WORD_SIZE, "%4Y-%m-%dT%T", &utc);
	return 0;
}
