/*
 * sbsh-diff: what `sbsh diff`, `sync`, `reset`, `jobs`, `kill` and `write` run in a container. It
 * is static, so it works in any image. The session does the work of all but the last.
 */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "diff/replace.h"
#include "wire/inside.h"

static const struct verb {
	const char *name;
	enum inside_message request;
	const char *arguments;
	const char *usage;
} verbs[] = {
	{ "diff", INSIDE_REQUEST_DIFF, "--stat and nothing else",
	  "usage: sbsh diff [--stat]\n"
	  "Print the changes to the workspace as a patch for `git apply`.\n"
	  "  --stat  print a line for each file instead\n" },
	{ "sync", INSIDE_REQUEST_SYNC, "no arguments",
	  "usage: sbsh sync\nMerge the host's changes into this session.\n" },
	{ "reset", INSIDE_REQUEST_RESET, "no arguments",
	  "usage: sbsh reset\nDrop this session's changes.\n" },
	{ "jobs", INSIDE_REQUEST_JOBS, "a job's number or nothing",
	  "usage: sbsh jobs [ID]\nList this session's jobs, or print the last output of one.\n" },
	{ "kill", INSIDE_REQUEST_KILL, "a job's number",
	  "usage: sbsh kill ID\nEnd a job with SIGTERM, and two seconds later with SIGKILL.\n" },
};

static int send_request(struct channel *channel, enum inside_message request, uint32_t flags)
{
	const struct sockaddr_un address = { AF_UNIX, INSIDE_CHANGES "/" CHANGES_SOCKET };
	auto_buf struct buf body = { 0 };

	if (channel->fd < 0 ||
	    connect(channel->fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	pack_u32(&body, flags);
	return channel_send(channel, request, &body, NULL);
}

/* Returns the exit status, or a negative errno. */
static int ask(enum inside_message request, uint32_t flags, struct error *err)
{
	auto_channel struct channel channel =
		channel_of(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
	struct message message;
	int result = send_request(&channel, request, flags);

	while (result == 0) {
		result = channel_wait(&channel, NO_DEADLINE, &message);
		if (result < 0 || message.type != INSIDE_OUTPUT)
			break;
		if (fd_write_all(STDOUT_FILENO, message.body.data, message.body.len) < 0)
			return error_set(err, errno, "cannot write the output");
	}
	if (result < 0)
		return error_set(err, -result, "the session does not answer");

	struct reader in = message_reader(&message);
	uint8_t status = (uint8_t)reader_u32(&in);

	fputs(reader_str(&in), stderr);
	return reader_finish(&in) ? status : error_msg(err, "the session's answer is malformed");
}

/* 0 for anything else. Like bash, it takes %1 for 1. */
static uint32_t job_number(const char *word)
{
	const char *digits = word + (word[0] == '%');
	size_t len = strspn(digits, "0123456789");

	return len < sizeof("999999999") && !digits[len] ? (uint32_t)strtoul(digits, NULL, 10) : 0;
}

static int run(const struct verb *verb, char **args, struct error *err)
{
	uint32_t flags = isatty(STDOUT_FILENO) ? INSIDE_TERMINAL : 0;

	if (*args && streq(*args, "--help"))
		return fputs(verb->usage, stdout) < 0 ? STATUS_FAILED : 0;
	if (*args && streq(*args, "--stat") && verb->request == INSIDE_REQUEST_DIFF) {
		flags |= INSIDE_SUMMARY;
		args++;
	}
	if (verb->request == INSIDE_REQUEST_JOBS || verb->request == INSIDE_REQUEST_KILL) {
		flags = *args ? job_number(*args) : 0;
		args += flags != 0;
	}
	if (verb->request == INSIDE_REQUEST_KILL && !flags && !*args)
		return error_msg(err, "`sbsh kill` takes a job's number; `sbsh jobs` lists them");
	if (*args)
		return error_msg(err, "`sbsh %s` takes %s, not '%s'", verb->name, verb->arguments,
		                 *args);
	return ask(verb->request, flags, err);
}

int main(int argc, char **argv)
{
	struct error err;
	int status = error_msg(&err, "sbsh-diff works only through `sbsh`, where `writes` is set");

	if (argc > 1 && streq(argv[1], "write"))
		return replace_main(argc - 1, argv + 1);
	for (size_t i = 0; argc > 1 && i < ARRAY_LEN(verbs); i++)
		if (streq(argv[1], verbs[i].name))
			status = run(&verbs[i], argv + 2, &err);
	if (status < 0)
		say("%s", err.text);
	return status < 0 ? STATUS_FAILED : status;
}
