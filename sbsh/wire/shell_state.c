#include "wire/shell_state.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define PACKED_BYTES_MAX (STATE_BYTES_MAX + TYPED_BYTES_MAX + 64UL * 1024)

struct shell_state shell_state_new(bool interactive)
{
	return (struct shell_state){ .interactive = interactive,
		                     .first_line = 1,
		                     .state = { 0, "", "", DEFAULT_PS1, DEFAULT_PS2, "", "", "", "",
		                                "", "", "", "" } };
}

void shell_state_free(struct shell_state *shell_state)
{
	buf_free(&shell_state->storage);
}

void shell_state_pack(const struct shell_state *shell_state, struct buf *out)
{
	pack_u32(out, shell_state->interactive);
	pack_u32(out, shell_state->is_script);
	pack_u32(out, shell_state->is_last);
	pack_u32(out, shell_state->wait_follows);
	pack_u32(out, shell_state->first_line);
	pack_u32(out, shell_state->status);
	pack_u32(out, shell_state->fate);
	pack_u32(out, shell_state->state.flags);
	pack_str(out, shell_state->state.directory);
	pack_str(out, shell_state->state.names);
	pack_str(out, shell_state->state.ps1);
	pack_str(out, shell_state->state.ps2);
	pack_str(out, shell_state->state.variables);
	pack_str(out, shell_state->state.functions);
	pack_str(out, shell_state->state.settings);
	pack_str(out, shell_state->state.traps);
	pack_str(out, shell_state->state.last_argument);
	pack_str(out, shell_state->state.limits);
	pack_str(out, shell_state->state.redirections);
	pack_str(out, shell_state->state.pipe_status);
	pack_bytes(out, shell_state->typed.data, shell_state->typed.len);
}

bool shell_state_unpack(struct bytes packed, struct shell_state *shell_state)
{
	struct shell_state found = { 0 };

	if (packed.len > PACKED_BYTES_MAX)
		return false;
	buf_add(&found.storage, packed.data, packed.len);

	struct reader in = reader_of(found.storage.data, found.storage.len);

	found.interactive = reader_u32(&in);
	found.is_script = reader_u32(&in);
	found.is_last = reader_u32(&in);
	found.wait_follows = reader_u32(&in);
	found.first_line = reader_u32(&in);
	found.status = reader_u32(&in);
	found.fate = reader_u32(&in);
	found.state.flags = reader_u32(&in);
	found.state.directory = reader_str(&in);
	found.state.names = reader_str(&in);
	found.state.ps1 = reader_str(&in);
	found.state.ps2 = reader_str(&in);
	found.state.variables = reader_str(&in);
	found.state.functions = reader_str(&in);
	found.state.settings = reader_str(&in);
	found.state.traps = reader_str(&in);
	found.state.last_argument = reader_str(&in);
	found.state.limits = reader_str(&in);
	found.state.redirections = reader_str(&in);
	found.state.pipe_status = reader_str(&in);
	found.typed = reader_bytes(&in);

	bool valid = reader_finish(&in) && found.fate <= FATE_EXITED &&
	             found.typed.len <= TYPED_BYTES_MAX;

	shell_state_free(valid ? shell_state : &found);
	if (valid)
		*shell_state = found;
	return valid;
}

bool shell_state_read(int fd, struct shell_state *shell_state)
{
	auto_buf struct buf packed = { 0 };

	return lseek(fd, 0, SEEK_SET) == 0 && fd_read_all(fd, PACKED_BYTES_MAX, &packed) == 0 &&
	       shell_state_unpack(buf_bytes(&packed), shell_state);
}

int shell_state_write(int fd, const struct shell_state *shell_state)
{
	auto_buf struct buf packed = { 0 };

	shell_state_pack(shell_state, &packed);
	return ftruncate(fd, 0) < 0 ? -errno : fd_write_at(fd, packed.data, packed.len, 0);
}

bool shell_state_is_exit(const char *line)
{
	const char *word = line + strspn(line, " \t");
	const char *rest = text_after(word, "exit") ?: text_after(word, "logout");

	return rest && (!rest[0] || rest[0] == ' ') && !rest[strspn(rest, " 0123456789")];
}
