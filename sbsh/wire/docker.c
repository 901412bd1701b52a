#include "wire/docker.h"

#include <sys/socket.h>

#include "base/fd.h"

#define USUAL_HOST "unix:///var/run/docker.sock"
#define SCHEME "unix://"

int docker_socket(const char **ret_path, struct error *err)
{
	const char *host = getenv("DOCKER_HOST");

	if (!host || !host[0])
		host = USUAL_HOST;
	if (strncmp(host, SCHEME "/", strlen(SCHEME "/")) != 0)
		return error_msg(err,
		                 "sbsh needs a Docker engine on this machine, and DOCKER_HOST is "
		                 "%s; unset it, or write unix:///PATH",
		                 host);
	*ret_path = host + strlen(SCHEME);
	return 0;
}

int docker_connect(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (strlen(path) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, path, strlen(path) + 1);

	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	return take_fd(&fd);
}
