/*
 * Linked into each program of the counted build, where every basic block begins by calling
 * __sanitizer_cov_trace_pc(). That marks the block in a file which all processes of the program
 * have mapped, so nothing is lost when one is killed, execs or has no file system to write to.
 */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#ifndef PROGRAM
#define PROGRAM "program"
#define OWN_SOCKET ""
#endif

#define HIDDEN __attribute__((visibility("hidden")))

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the compiler and the linker choose these. */
HIDDEN extern const char __ehdr_start[];
HIDDEN void __sanitizer_cov_trace_pc(void);

/* A byte for each address of the program. */
static char *marks;

void __sanitizer_cov_trace_pc(void)
{
	if (marks)
		marks[(const char *)__builtin_return_address(0) - __ehdr_start] = 1;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

/* Where `coverage` hands the files out: in a container, in a throwaway host, and on the machine. */
static const struct sockaddr_un places[] = {
	{ AF_UNIX, "/usr/libexec/sbsh-coverage" },
	{ AF_UNIX, "/run/test/build/coverage.sock" },
	{ AF_UNIX, OWN_SOCKET },
};

static int receive_file(int connection)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control;
	struct iovec space = { &(char){ 0 }, 1 };
	struct msghdr message = { .msg_iov = &space,
		                  .msg_iovlen = 1,
		                  .msg_control = &control,
		                  .msg_controllen = sizeof(control) };
	int fd = -1;

	if (send(connection, PROGRAM, strlen(PROGRAM), MSG_NOSIGNAL) > 0 &&
	    recvmsg(connection, &message, MSG_CMSG_CLOEXEC) > 0 && CMSG_FIRSTHDR(&message))
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

static void map_file(int fd)
{
	void *map = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED,
	                 fd, 0);

	marks = map == MAP_FAILED ? NULL : map;
	close(fd);
}

__attribute__((constructor)) static void begin_counting(void)
{
	int saved = errno;

	for (size_t i = 0; i < sizeof(places) / sizeof(*places) && !marks; i++) {
		int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

		if (connection < 0)
			break;
		if (connect(connection, (const struct sockaddr *)&places[i], sizeof(*places)) == 0)
			map_file(receive_file(connection));
		close(connection);
	}
	errno = saved;
}
