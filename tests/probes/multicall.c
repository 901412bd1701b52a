/* Prints the name that it would act by, which it takes from AT_EXECFN as the Rust coreutils do. */
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

int main(int argc, char **argv)
{
	const char *path = (const char *)getauxval(AT_EXECFN);

	if (argc > 0 && strncmp(path, "/proc/", strlen("/proc/")) == 0)
		path = argv[0];
	return printf("as %s\n", basename(path)) < 0;
}
