/* sbshctl approve --always: a file under conf.d, with one rule. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/actor.h"
#include "audit/record_mask.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "ctl/approve/parts.h"
#include "ctl/policy/learn_network.h"
#include "ctl/policy/subject.h"
#include "ctl/policy/suggest_rule.h"
#include "policy/file/source.h"

#define NAME_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@"
#define refuse(err, ...) (error_format(err, 0, __VA_ARGS__), -EPERM)

static char *rule_path(const json_t *entry, const char *config)
{
	auto_free char *name =
		xasprintf("conf.d/approved-%s.conf", approval_text(entry, "approval"));

	return source_beside(config ?: SYSTEM_POLICY, name);
}

/* Why no rule can say just what the entry says, or NULL. */
static const char *objection(const json_t *entry)
{
	const char *user = approval_text(entry, "user");

	if (approval_has(entry, "ground", "ask"))
		return "its `ask` beats any allow; take that out of the policy, or use --for";
	if (json_object_get(entry, "digest"))
		return "the agent can write that file, and a rule has no digest; use --for";
	if (json_object_get(entry, "partial") || json_object_get(entry, "command"))
		return "its arguments are computed; approve it once, and then the program itself";
	if (user[strspn(user, NAME_CHARS)])
		return "the account's name is not plain; write the rule by hand";
	return NULL;
}

static char *program_rule(const struct ruleset *rules, const json_t *entry)
{
	const json_t *words = json_object_get(entry, "argv");
	auto_strv struct strv argv = { 0 };

	if (json_object_get(entry, "argv_encoding") || json_object_get(entry, "path_encoding"))
		return NULL;
	for (size_t i = 0; i < json_array_size(words); i++)
		strv_add(&argv, json_string_value(json_array_get(words, i)) ?: "");
	return suggest_exact_rule(rules, approval_text(entry, "path"), &argv);
}

static int make_text(const json_t *entry, const char *config, struct buf *out, struct error *err)
{
	auto_subject struct subject subject = { 0 };
	const char *user = approval_text(entry, "user");
	const char *host = approval_text(entry, "destination");
	auto_free char *by = actor_name();

	TRY(subject_load(&subject, config, user, err));

	auto_free char *rule =
		*host ? learn_host_rule(host, (uint16_t)approval_number(entry, "port"),
	                                json_string_value(json_object_get(entry, "method")))
		      : program_rule(subject.profile->rules, entry);

	if (!rule)
		return refuse(err, "no rule of plain words allows just that; use --for, or write a "
		                   "rule by hand");
	buf_add_str(out, "# Approved by ");
	text_add_visible(out, by, strlen(by));
	buf_printf(out, ". To take it back: sbshctl approve --revoke %s\n[user %s]\n%s = %s\n",
	           approval_text(entry, "approval"), user, *host ? "network" : "allow", rule);
	return 0;
}

/* A policy that could no longer be loaded would stop every account at the next start. */
static int write_rule(const char *path, const char *text, const char *config, struct error *err)
{
	auto_free char *dir = source_beside(path, ".");
	auto_subject struct subject subject = { 0 };

	umask(022);
	(void)dir_create(AT_FDCWD, dir, 0755);

	int result = file_create(AT_FDCWD, path, 0644, text);

	if (result < 0)
		return error_set(err, -result, "cannot write %s", path);
	result = subject_load_policy(&subject, config, err);
	if (result < 0)
		unlink(path);
	return result;
}

int approval_add_rule(const struct approval *approval, const char *config, struct error *err)
{
	const json_t *entry = approval->entry;
	auto_free char *path = rule_path(entry, config);
	auto_buf struct buf text = { 0 };

	if (geteuid() != 0)
		return refuse(err, "only root can approve for always; use --for");
	if (approval_has(entry, "ground", "deny")) /* The logger has the words for that. */
		return approval_decide(approval, "always", 0, err);
	if (objection(entry))
		return refuse(err, "it cannot be approved for always: %s", objection(entry));
	if (config && !streq(path_name(config), path_name(SYSTEM_POLICY)))
		return error_msg(err, "only a policy named sbsh.conf has a conf.d");
	record_mask_tokens(
		approval->entry); /* A masked token is no plain word, so none is written. */
	TRY(make_text(entry, config, &text, err));
	TRY(write_rule(path, text.data, config, err));

	int result = approval_decide_aloud(approval, "always", 0, err);

	if (result < 0)
		unlink(path);
	else
		printf("%s has the rule:\n%s", path, strchr(text.data, '\n') + 1);
	return result;
}

/* The process that made the socket is the one that has become sbsh-daemon. */
static void reload_daemon(void)
{
	auto_close int fd = approve_socket_connect();
	struct ucred peer;

	if (fd >= 0 &&
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
	    peer.uid == 0 && peer.pid > 1)
		kill(peer.pid, SIGHUP);
}

int approval_remove_rule(const struct approval *approval, const char *config, struct error *err)
{
	auto_free char *path = rule_path(approval->entry, config);

	if (geteuid() != 0)
		return refuse(err, "only root can take back what is approved for always");
	if (unlink(path) < 0 && errno != ENOENT)
		return error_set(err, errno, "cannot remove %s", path);
	reload_daemon();
	return 0;
}
