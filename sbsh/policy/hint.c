#include "policy/hint.h"

#include "base/contract.h"
#include "base/text.h"
#include "policy/file/quantity.h"

enum sign {
	SIGN_READ_ONLY = 1 << 0,
	SIGN_FULL = 1 << 1,
	SIGN_DENIED = 1 << 2,
	SIGN_NOT_EXECUTED = 1 << 3,
	SIGN_TMP = 1 << 4,
	SIGN_UNMAPPED = 1 << 5,
};

/* Without their first letter, which Go and Node write in lower case. */
static const struct {
	const char *text;
	enum sign sign;
} phrases[] = {
	{ "ead-only file system", SIGN_READ_ONLY },
	{ "o space left on device", SIGN_FULL },
	{ "ermission denied", SIGN_DENIED },
	{ "fork/exec ", SIGN_NOT_EXECUTED },
	{ "Error 126", SIGN_NOT_EXECUTED },
	{ "failed to map segment", SIGN_NOT_EXECUTED | SIGN_DENIED },
	{ "/tmp/", SIGN_TMP },
	{ "/dev/shm/", SIGN_TMP },
	{ "alue too large for defined data type", SIGN_UNMAPPED },
};

void hint_scan(const char *data, size_t len, uint32_t *signs)
{
	for (size_t i = 0; i < ARRAY_LEN(phrases); i++)
		if (memmem(data, len, phrases[i].text, strlen(phrases[i].text)))
			*signs |= phrases[i].sign;
}

static char *hint_for_full(const struct profile *profile)
{
	uint64_t size = profile_writable_size(profile);
	struct buf hint = { 0 };

	buf_add_str(&hint, "/tmp and the changed files share ");
	quantity_format(&quantity_bytes, size, &hint);
	buf_printf(&hint, " (%s); delete some%s",
	           size < profile->tmp_size ? "half of `memory`" : "`tmp_size`",
	           profile->options->writes == WRITES_KEEP
	                   ? ", or drop them all with `sbsh reset` (all of the account's sessions "
	                     "also share half of `memory`)"
	                   : "");
	return buf_take(&hint);
}

char *hint_for(const struct profile *profile, uint32_t signs, uint32_t status)
{
	const struct ruleset_options *options = profile->options;
	bool writes = options->writes != WRITES_NONE;

	if (status == 0)
		return NULL;
	if (writes && (signs & SIGN_FULL))
		return hint_for_full(profile);
	if (writes && (signs & SIGN_UNMAPPED))
		return xstrdup("without root, only files of your own user and group take writes");
	if (!writes && (signs & SIGN_READ_ONLY))
		return xstrdup("only /tmp takes writes; the policy's `writes = keep` or "
		               "`writes = discard` would open the workspace");
	if (options->exec_writable || !(signs & SIGN_DENIED) || !(writes || (signs & SIGN_TMP)) ||
	    !(status == STATUS_REFUSED || (signs & SIGN_NOT_EXECUTED)))
		return NULL;
	return xasprintf("files in %s cannot be executed; the policy's `exec_writable = yes` "
	                 "would allow it",
	                 writes ? "/tmp and the workspace" : "/tmp");
}
