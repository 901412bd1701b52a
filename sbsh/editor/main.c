/* sbsh-editor: libedit reads the agent's keys and PS1 here, where it can do nothing else. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "container/filter.h"
#include "editor/line.h"

/* In addition to what is mapped at the start. */
#define MEMORY_BYTES_MAX (256UL * 1024 * 1024)
#define CPU_SECONDS_MAX 600

static bool lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) == 0 &&
	       (limit.rlim_max < value ||
	        setrlimit(resource, &(struct rlimit){ value, value }) == 0);
}

static bool confine(void)
{
	auto_buf struct buf pages = { 0 };
	struct error err;

	if (file_read(AT_FDCWD, "/proc/self/statm", 256, &pages) < 0)
		return false;

	rlim_t mapped = strtoul(buf_str(&pages), NULL, 10) * (rlim_t)getpagesize();

	return lower_limit(RLIMIT_AS, mapped + MEMORY_BYTES_MAX) &&
	       lower_limit(RLIMIT_CPU, CPU_SECONDS_MAX) &&
	       prctl(PR_SET_DUMPABLE, 0UL, UNDUMPABLE_BY_SBSH) == 0 &&
	       filter_load(FILTER_EDITOR, &err) == 0;
}

int main(void)
{
	struct stat st;

	if (fstat(EDITOR_CHANNEL_FD, &st) < 0 || !S_ISSOCK(st.st_mode)) {
		say("sbsh-editor is started by sbsh and agent-sandbox, not by hand");
		return STATUS_FAILED;
	}
	(void)prctl(PR_SET_NAME, "sbsh-editor");
	if (!line_open() || !confine())
		return STATUS_FAILED;
	line_serve();
}
