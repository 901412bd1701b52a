#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/buf.h"

static void append(struct error *err, const char *joint, const char *text)
{
	size_t len = strlen(err->text);

	(void)snprintf(err->text + len, sizeof(err->text) - len, "%s%s", joint, text);
}

static bool are_files_capped(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

void error_format(struct error *err, int errnum, const char *format, ...)
{
	struct error fresh; /* The arguments may quote err itself. */
	va_list args;

	va_start(args, format);
	(void)vsnprintf(fresh.text, sizeof(fresh.text), format, args);
	va_end(args);
	if (errnum)
		append(&fresh, ": ", strerror(errnum));
	if (errnum == EFBIG && are_files_capped())
		append(&fresh, " ", "(see ulimit -f)");
	*err = fresh;
}

void error_advise(struct error *err, const char *format, ...)
{
	auto_buf struct buf remedy = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&remedy, format, args);
	va_end(args);
	append(err, "; ", buf_str(&remedy));
}
