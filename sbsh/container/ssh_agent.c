#include "container/ssh_agent.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/contract.h"
#include "base/fd.h"

#define GIT_SETTINGS "[gpg]\n\tformat = ssh\n[gpg \"ssh\"]\n\tdefaultKeyCommand = ssh-add -L\n"

int git_settings_add(const char *text)
{
	auto_close int fd = open("etc/gitconfig", O_WRONLY | O_APPEND | O_CLOEXEC);

	return fd < 0 ? -errno : fd_write_all(fd, text, strlen(text));
}

static int make_ssh_file(const char *path, const char *text)
{
	TRY(dir_create(AT_FDCWD, "etc/ssh", 0755));
	return file_create(AT_FDCWD, path, 0644, text);
}

int ssh_known_hosts_lay_out(const char *text, struct error *err)
{
	int result = make_ssh_file("etc/ssh/ssh_known_hosts", text);

	return result < 0 ? error_set(err, -result, "cannot make the container's known_hosts") : 0;
}

int ssh_agent_lay_out(const char *ssh_config, struct error *err)
{
	static const struct sockaddr_un address = { AF_UNIX, "." INSIDE_SSH_AGENT };
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int result = git_settings_add(GIT_SETTINGS);

	if (result == 0)
		result = make_ssh_file("etc/ssh/ssh_config", ssh_config);
	if (result < 0)
		return error_set(err, -result, "cannot make the container's files for SSH");
	/* Under userns-remap the command has another uid. Only this container has it. */
	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chmod(address.sun_path, 0666) < 0 || listen(fd, SOMAXCONN) < 0)
		return error_set(err, errno, "cannot make the container's " INSIDE_SSH_AGENT);
	return take_fd(&fd);
}
