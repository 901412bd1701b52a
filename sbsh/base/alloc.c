#include "base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/contract.h"

void out_of_memory(void)
{
	(void)fputs("sbsh: out of memory\n", stderr);
	_exit(STATUS_FAILED);
}

bool is_shortage(int errnum)
{
	return errnum == ENOMEM || errnum == EMFILE || errnum == ENFILE || errnum == ENOSPC ||
	       errnum == EAGAIN;
}

void die_if_short(int errnum)
{
	if (!is_shortage(errnum))
		return;
	(void)fprintf(stderr, "sbsh: %s\n", strerror(errnum));
	_exit(STATUS_FAILED);
}

static void *checked(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *xmalloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t max)
{
	return checked(strndup(text, max));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int len = vasprintf(&text, format, args);
	va_end(args);
	return checked(len < 0 ? NULL : text);
}

char *xrealpath(const char *path)
{
	char *real = realpath(path, NULL);

	if (!real)
		die_if_short(errno);
	return real;
}
