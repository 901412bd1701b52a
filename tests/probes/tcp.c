/*
 * TCP on the loopback, for images that have no such tools.
 *
 *     tcp serve PORT [NAME]   greets each client, or for "/PROGRAM" runs that program for it
 *     tcp get PORT [PATH]     prints such a server's answer
 *     tcp knock PORT          only connects, and says nothing
 *     tcp echo PORT           sends one client's bytes back
 *     tcp pipe PORT           sends standard input, and prints what comes back
 *     tcp follow PORT         on orders from that port, opens and closes a listener on the next
 *     tcp lead PORT           gives those orders, and checks each result at once
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS 100

static struct sockaddr_in address_of(int port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
		                     .sin_port = htons((uint16_t)port),
		                     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

/* Odd ports get IPv6's wildcard, as with Node. */
static int listen_on(int port)
{
	struct sockaddr_in ipv4 = address_of(port);
	struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6, .sin6_port = ipv4.sin_port };
	int fd = socket(port % 2 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, port % 2 ? (void *)&ipv6 : (void *)&ipv4,
	         port % 2 ? sizeof(ipv6) : sizeof(ipv4)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		err(1, "listen");
	return fd;
}

static int dial(int port)
{
	struct sockaddr_in to = address_of(port);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (fd < 0 || connect(fd, (struct sockaddr *)&to, sizeof(to)) == 0)
		return fd;

	int errnum = errno;

	close(fd);
	errno = errnum;
	return -1;
}

static int must(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static size_t copy(int from, int to)
{
	static char data[4096];
	size_t total = 0;

	for (ssize_t len; (len = must((int)read(from, data, sizeof(data)), "read")) > 0;
	     total += len)
		must(write(to, data, (size_t)len) == len ? 0 : -1, "write");
	return total;
}

static void answer(int fd, const char *name)
{
	char path[64] = "";

	if (read(fd, path, sizeof(path) - 1) <= 0)
		return;
	dprintf(STDOUT_FILENO, "served %s\n", path);
	if (!path[1]) {
		dprintf(fd, "hello from %s\n", name);
	} else if (fork() == 0) {
		dup2(fd, STDOUT_FILENO);
		execlp(path + 1, path + 1, NULL);
		_exit(1);
	}
	wait(NULL);
}

static _Noreturn void serve(int port, const char *name)
{
	signal(SIGPIPE, SIG_IGN);
	for (int listener = listen_on(port);;) {
		int fd = must(accept(listener, NULL, NULL), "accept");

		answer(fd, name);
		close(fd);
	}
}

static void echo(int port)
{
	for (int listener = listen_on(port), fd = -1; fd < 0 || copy(fd, fd) == 0;)
		fd = must(accept(listener, NULL, NULL), "accept");
}

static void pipe_through(int fd)
{
	if (fork() == 0) {
		copy(STDIN_FILENO, fd);
		_exit(shutdown(fd, SHUT_WR) < 0);
	}
	copy(fd, STDOUT_FILENO);
}

static void follow(int port)
{
	char order;

	for (int orders = listen_on(port), listener = -1;;) {
		int fd = must(accept(orders, NULL, NULL), "accept");

		while (read(fd, &order, 1) == 1) {
			listener = order == 'o' ? listen_on(port + 1) : close(listener);
			must((int)write(fd, &order, 1), "write");
		}
		close(fd);
	}
}

static void lead(int port)
{
	int fd = must(dial(port), "connect");

	for (int i = 0; i < ROUNDS; i++) {
		char order = i % 2 ? 'c' : 'o';

		if (write(fd, &order, 1) != 1 || read(fd, &order, 1) != 1)
			errx(1, "no answer");

		int probe = dial(port + 1);

		if ((probe >= 0) != (order == 'o'))
			errx(1, "the port is wrongly %s in round %d", probe < 0 ? "closed" : "open",
			     i);
		if (probe >= 0)
			close(probe);
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: tcp VERB PORT [WORD]");

	const char *verb = argv[1];
	int port = (int)strtol(argv[2], NULL, 10);

	if (strcmp(verb, "knock") == 0)
		return dial(port) < 0;
	if (strcmp(verb, "serve") == 0)
		serve(port, argv[3] ?: argv[2]);
	if (strcmp(verb, "echo") == 0)
		echo(port);
	if (strcmp(verb, "follow") == 0)
		follow(port);
	if (strcmp(verb, "lead") == 0)
		lead(port);
	if (strcmp(verb, "pipe") == 0)
		pipe_through(must(dial(port), "connect"));
	if (strcmp(verb, "get") == 0) {
		int fd = must(dial(port), "connect");

		dprintf(fd, "%s", argv[3] ?: "/");
		copy(fd, STDOUT_FILENO);
	}
	return 0;
}
