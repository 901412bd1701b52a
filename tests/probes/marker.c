/* Stands for a program that must not start. The file shows that it did where output is swallowed.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	int fd = open("/tmp/marked", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	puts("marked");
	return fd < 0 || close(fd) < 0;
}
