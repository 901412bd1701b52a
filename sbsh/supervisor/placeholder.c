#include "supervisor/placeholder.h"

#include <stdint.h>

#include "base/text.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define SEPARATORS "-_.:="

#define HIDDEN_BYTES_MIN 8
/* A prefix that is not in the table is believed only of a value that is clearly no passphrase. */
#define GUESSED_PREFIX_MAX 5
#define GUESSED_REST_MIN 24

/* Longer ones come first. # is any digit. */
static const char *const prefixes[] = {
	"sk-ant-api##-", "sk-ant-oat##-", "sk-ant-admin##-",
	"sk-ant-",       "sk-proj-",      "sk-svcacct-",
	"sk-or-v#-",     "sk-",           "sk_live_",
	"sk_test_",      "rk_live_",      "github_pat_",
	"ghp_",          "gho_",          "ghs_",
	"ghu_",          "glpat-",        "xoxb-",
	"xoxp-",         "xapp-",         "npm_",
	"pypi-",         "hf_",           "AKIA",
	"ASIA",          "AIza",          "ya29.",
	"eyJ",           "Bearer ",
};

static bool has_prefix(const char *value, const char *prefix)
{
	for (; *prefix; prefix++, value++)
		if (*prefix == '#' ? strspn(value, DIGITS) == 0 : *prefix != *value)
			return false;
	return strlen(value) >= HIDDEN_BYTES_MIN;
}

static size_t prefix_len(const char *value)
{
	size_t word = strspn(value, LOWER);

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (has_prefix(value, prefixes[i]))
			return strlen(prefixes[i]);
	if (word == 0 || word > GUESSED_PREFIX_MAX || (value[word] != '_' && value[word] != '-'))
		return 0;

	const char *rest = value + word + 1;

	return strspn(rest, LOWER UPPER DIGITS) >= GUESSED_REST_MIN ? word + 1 : 0;
}

/* The first that takes in all of the text's letters and digits. */
static const char *alphabet_of(const char *text)
{
	static const char *const alphabets[] = { DIGITS, DIGITS "abcdef", DIGITS "ABCDEF",
		                                 DIGITS LOWER, DIGITS UPPER };

	for (size_t i = 0; i < ARRAY_LEN(alphabets); i++) {
		const char *at = text;

		while (*at && (strchr(alphabets[i], *at) || strchr(SEPARATORS, *at)))
			at++;
		if (!*at)
			return alphabets[i];
	}
	return DIGITS LOWER UPPER;
}

char *placeholder_for(const char *value)
{
	size_t len = strlen(value);
	size_t kept = prefix_len(value);
	const char *alphabet = alphabet_of(value + kept);
	size_t separators = 0;
	char *shown = xcalloc(len + 1, 1);

	for (size_t i = kept; i < len; i++)
		separators += strchr(SEPARATORS, value[i]) != NULL;

	/* Where there are many, they are the secret rather than its shape. */
	bool keeps_separators = separators * 4 <= len - kept;

	do {
		for (size_t i = 0; i < len; i++) {
			if (i < kept || (keeps_separators && strchr(SEPARATORS, value[i])))
				shown[i] = value[i];
			else
				shown[i] = alphabet[arc4random_uniform((uint32_t)strlen(alphabet))];
		}
	} while (len > 0 && streq(shown, value));
	return shown;
}
