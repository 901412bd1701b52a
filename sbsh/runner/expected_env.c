#include "runner/expected_env.h"

#include "base/text.h"
#include "container/image/image.h"

/* Commands of a prompt differ in more than their lines. */
void expected_env_pack(const struct command *command, struct buf *out)
{
	struct command like = *command;

	like.line = "";
	if (command->args.len == 0 && command->shell_state.len == 0)
		command_pack(&like, out);
}

static bool steers_loader(const char *path)
{
	return image_shows(path) || path_below(path, "/etc");
}

/* The loader runs before the command is on record, so the agent must have no say in its work. */
static bool may_load_early(const struct profile *profile, const struct command *command)
{
	bool writes = profile->options->writes != WRITES_NONE;

	for (size_t i = 0; i < command->env.len; i++)
		if (text_after(command->env.items[i], "LD_"))
			return false;
	for (size_t i = 0; i < profile->mounts.len; i++)
		if (writes && steers_loader(profile->mounts.items[i]))
			return false;
	return !writes || !steers_loader(profile->workspace);
}

bool expected_env_unpack(struct bytes packed, const struct profile *profile,
                         struct command *ret_command)
{
	const struct message message = { .type = MESSAGE_EXPECTED_ENV, .body = packed };

	return command_unpack(&message, ret_command) && may_load_early(profile, ret_command);
}
