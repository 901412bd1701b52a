#include "verdict/approval.h"

#include <fcntl.h>
#include <sha2.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "verdict/refusal.h"
#include "verdict/script.h"

void approval_begin(const struct judgement *judgement, struct approval_request *request)
{
	if (judgement->outcome == OUTCOME_UNLISTED)
		request->ground = GROUND_UNLISTED;
	if (judgement->outcome != OUTCOME_DENIED)
		return;
	request->ground = GROUND_DENIED;
	request->rule = xstrdup(judgement->rule->text);
}

char *approval_reason(const char *rule)
{
	struct buf out = { 0 };

	buf_add_str(&out, APPROVAL_NEEDED);
	refusal_add_excerpt(&out, rule, strlen(rule));
	return buf_take(&out);
}

/* The workspace counts even while it is read-only, since `sbshctl apply` writes the agent's files.
 */
static bool is_writable(const struct ruleset *rules, int fd, const char *path)
{
	struct statvfs mount;

	return fstatvfs(fd, &mount) < 0 || (mount.f_flag & (ST_RDONLY | ST_NOEXEC)) != ST_RDONLY ||
	       path_below(path, rules->real_workspace ?: rules->options.workspace);
}

static int hash_file(int path_fd, char ret_hex[SHA256_DIGEST_STRING_LENGTH])
{
	auto_close int fd = path_reopen(path_fd);
	uint8_t block[16384];
	SHA2_CTX state;
	ssize_t len;

	TRY(fd);
	SHA256Init(&state);
	while ((len = read(fd, block, sizeof(block))) > 0)
		SHA256Update(&state, block, (size_t)len);
	SHA256End(&state, ret_hex);
	return len < 0 ? -EIO : 0;
}

static int add_digest(const struct ruleset *rules, const struct program *program, struct buf *out)
{
	auto_close int fd = open(program->path, O_PATH | O_CLOEXEC);
	char hex[SHA256_DIGEST_STRING_LENGTH];
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 ||
	    !file_id_equal(file_id_of(&st), file_id_of(program->file)))
		return -ESTALE;
	if (!is_writable(rules, fd, program->path))
		return 0;
	TRY(hash_file(fd, hex));
	buf_printf(out, "%s%s", out->len ? " " : "", hex);
	return 0;
}

static int add_digests(const struct ruleset *rules, const struct program *program, struct buf *out)
{
	struct script script = { 0 };

	TRY(add_digest(rules, program, out));

	bool has_script =
		script_suspected(program, &script) || script_in_arguments(program, &script);
	int result = has_script ? add_digest(rules, &script.program, out) : 0;

	script_free(&script);
	return result;
}

void approval_describe(const struct ruleset *rules, const struct program *program,
                       struct approval_request *request)
{
	auto_buf struct buf digest = { 0 };

	request->path = xstrdup(program->file ? program->path : program->asked);
	request->cwd = path_of_fd(program->cwd_fd);
	request->is_partial = program->arguments.extent != EXTENT_WHOLE;
	strv_add(&request->argv, program->called);
	for (size_t i = 0; i < program->arguments.count; i++)
		strv_add(&request->argv, program->arguments.items[i]);
	if (request->ground == GROUND_DENIED || !program->file)
		return;
	if (add_digests(rules, program, &digest) < 0)
		request->ground = GROUND_NONE;
	else if (digest.len > 0)
		request->digest = buf_take(&digest);
}
