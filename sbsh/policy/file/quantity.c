#include "policy/file/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define DIGITS_MAX 18
#define UNITS_MAX 5

struct unit {
	const char *names; /* Separated by spaces; the first is the one printed. */
	uint64_t factor;
};

struct quantity {
	const char *example;
	uint64_t bare;                /* The factor of a number without a unit. */
	bool adds_up;                 /* As in 1h30m. */
	struct unit units[UNITS_MAX]; /* Largest first. */
};

const struct quantity quantity_bytes = {
	.example = "a size such as 512M or 2G",
	.bare = 1,
	.units = { { "T TB TiB Ti", 1ULL << 40 },
	           { "G GB GiB Gi", 1ULL << 30 },
	           { "M MB MiB Mi", 1ULL << 20 },
	           { "K KB KiB Ki", 1ULL << 10 },
	           { "B byte bytes", 1 } },
};

const struct quantity quantity_milliseconds = {
	.example = "a time such as 90s, 10m or 1h30m",
	.bare = 1000,
	.adds_up = true,
	.units = { { "d day days", 86400000 },
	           { "h hr hrs hour hours", 3600000 },
	           { "m min mins minute minutes", 60000 },
	           { "s sec secs second seconds", 1000 },
	           { "ms msec", 1 } },
};

const struct quantity quantity_millicpus = {
	.example = "a number of CPUs such as 2 or 0.5",
	.bare = 1000,
};

const struct quantity quantity_count = {
	.example = "a whole number without separators",
	.bare = 1,
};

static bool has_name(const char *names, const char *word, size_t len)
{
	while (*names) {
		size_t size = strcspn(names, " ");

		if (size == len && strncasecmp(names, word, len) == 0)
			return true;
		names += size + (names[size] == ' ');
	}
	return false;
}

/* Reads a decimal number as digits / scale. */
static bool take_number(const char **text, uint64_t *ret_digits, uint64_t *ret_scale)
{
	const char *at = *text + (**text == '+');
	uint64_t digits = 0;
	uint64_t scale = 1;
	unsigned count = 0;

	for (bool fraction = false;; at++) {
		if (*at == '.' && !fraction) {
			fraction = true;
			continue;
		}
		if (!isdigit((unsigned char)*at))
			break;
		if (++count > DIGITS_MAX)
			return false;
		digits = digits * 10 + (uint64_t)(*at - '0');
		scale *= fraction ? 10 : 1;
	}
	*text = at + strspn(at, " \t");
	*ret_digits = digits;
	*ret_scale = scale;
	return count > 0;
}

/* The factor of the unit that comes next, or 0. */
static uint64_t take_unit(const struct quantity *kind, const char **text)
{
	const char *word = *text;
	size_t len = 0;

	while (isalpha((unsigned char)word[len]))
		len++;
	*text = word + len + strspn(word + len, " \t");
	for (size_t i = 0; i < UNITS_MAX && kind->units[i].names; i++)
		if (has_name(kind->units[i].names, word, len))
			return kind->units[i].factor;
	return 0;
}

bool quantity_parse(const struct quantity *kind, const char *text, uint64_t *ret_value)
{
	unsigned __int128 total = 0;

	if (has_name("none unlimited infinity off", text, strlen(text)))
		text = "0";
	for (bool first = true; first || *text; first = false) {
		uint64_t digits;
		uint64_t scale;

		if ((!first && !kind->adds_up) || !take_number(&text, &digits, &scale))
			return false;

		uint64_t factor = first && !*text ? kind->bare : take_unit(kind, &text);

		/* 1.024 processes are a thousand to some readers. */
		if (factor == 0 || (factor == 1 && scale > 1))
			return false;
		/* Rounded up, so that a tiny limit does not become none. */
		total += ((unsigned __int128)digits * factor + scale - 1) / scale;
		if (total > INT64_MAX)
			return false;
	}
	*ret_value = (uint64_t)total;
	return true;
}

void quantity_format(const struct quantity *kind, uint64_t value, struct buf *out)
{
	for (size_t i = 0; i < UNITS_MAX && kind->units[i].names && value > 0; i++) {
		const struct unit *unit = &kind->units[i];

		if (value % unit->factor == 0) {
			buf_printf(out, "%" PRIu64 "%.*s", value / unit->factor,
			           (int)strcspn(unit->names, " "), unit->names);
			return;
		}
	}
	buf_printf(out, "%" PRIu64, value / kind->bare);
	if (value % kind->bare)
		buf_add_char(out, '.');
	for (uint64_t rest = value % kind->bare; rest; rest = rest * 10 % kind->bare)
		buf_add_char(out, (char)('0' + rest * 10 / kind->bare));
}

const char *quantity_example(const struct quantity *kind)
{
	return kind->example;
}
