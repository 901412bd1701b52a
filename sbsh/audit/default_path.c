/* Apart from files.c, which root links. */
#include <unistd.h>

#include "audit/files.h"
#include "base/contract.h"

char *audit_default_path(void)
{
	const char *state = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (geteuid() == 0)
		return xstrdup(SYSTEM_LOG);
	if (state && state[0] == '/')
		return xasprintf("%s/agent-sandbox/audit.log", state);
	if (home && home[0] == '/')
		return xasprintf("%s/.local/state/agent-sandbox/audit.log", home);
	return NULL;
}
