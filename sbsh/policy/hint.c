#include "policy/hint.h"

#include "base/contract.h"
#include "base/text.h"
#include "policy/file/quantity.h"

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
	if ((signs & SIGN_NO_HOST) && !net_rules_allow_any(&profile->network.rules))
		return xstrdup(
			"no host can be reached; the policy's `network = HOST` would allow one");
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
