/* The statuses, limits and paths that the manual promises. */
#pragma once

#define SBSH_VERSION "0.2.0"

enum {
	STATUS_SYNTAX = 2,
	STATUS_TIMEOUT = 124,
	STATUS_FAILED = 125,
	STATUS_REFUSED = 126,
	STATUS_NOT_INSTALLED = 127,
	STATUS_SIGNAL_BASE = 128,
};

/* The kernel takes 128 KiB for one argument, its terminating NUL included. */
#define LINE_BYTES_MAX (128UL * 1024 - 1)
#define NESTING_MAX 200
#define PARKED_MAX 64 /* Containers, for all accounts together. */
#define NOTIFY_PATH_SIZE 256
#define POLICY_BYTES_MAX (1024UL * 1024)

#define ADD_USER "useradd --system -U -d /nonexistent -s /usr/sbin/nologin "
#define NOBODY 65534U /* A user and a group. */
#define SBSH_GROUP "sbsh"
#define DAEMON_USER "sbsh-daemon"
#define PROXY_USER "sbsh-proxy"
#define SBSH_SHELL "sbsh" /* The last part of an enrolled account's shell. */
#define SYSTEM_POLICY "/etc/sbsh/sbsh.conf"
#define SYSTEM_LOG "/var/log/agent-sandbox/audit.log"
#define SYSTEM_STATE "/var/lib/sbsh"
#define SYSTEM_SESSIONS SYSTEM_STATE "/sessions"
#define DAEMON_DIR "/run/sbsh"
#define DAEMON_ETC_DIR DAEMON_DIR "/etc"
#define DAEMON_ETC_CACHE DAEMON_ETC_DIR "/copies"
#define DAEMON_SOCKET DAEMON_DIR "/sbshd.sock"
#define APPROVE_SOCKET_NAME "approve.sock" /* In DAEMON_DIR. */
#define HOST_IMAGE "host"
#define DOCKER_IMAGE "agent-base"

/* A third argument of PR_SET_DUMPABLE, which the kernel ignores and pam/sftp_guard.h lets by. */
#define UNDUMPABLE_BY_SBSH 0x73627368UL

/* Paths inside a container. INSIDE_SBSH answers `sbsh help` and needs no rule. */
#define INSIDE_HOST "sandbox"
#define INSIDE_HOME "/tmp/.home"
#define INSIDE_BIN "/run/sbsh/bin"
#define INSIDE_SBSH INSIDE_BIN "/sbsh"
#define INSIDE_SSH_AGENT "/run/sbsh/ssh-agent"
#define INSIDE_DIFF INSIDE_BIN "/sbsh-diff"
/* Where the workspace takes writes, this holds the socket of wire/inside.h. */
#define INSIDE_CHANGES "/run/sbsh/changes"
#define BASH_PATHS "/usr/bin/bash", "/bin/bash", "/usr/local/bin/bash"
#define IMAGE_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
