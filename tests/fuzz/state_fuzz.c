/* Any bytes as the state that a shell saved. What is accepted reaches the next command whole. */
#include "base/text.h"
#include "fuzz.h"
#include "init/state_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct shell_state shell_state = shell_state_new(size % 2);
	auto_shell_state struct shell_state received = { 0 };
	auto_buf struct buf text = { 0 };
	auto_buf struct buf packed = { 0 };
	struct saved saved;

	buf_add(&text, data, size);
	if (size > STATE_BYTES_MAX / 2 || !state_text_parse(&text, &saved))
		return 0;
	require(data[size - 1] == '\0');
	shell_state.state = saved.state;
	shell_state_pack(&shell_state, &packed);
	require(shell_state_unpack(buf_bytes(&packed), &received));

	auto_free char *meant = state_text_load(&shell_state, "", false);
	auto_free char *loaded = state_text_load(&received, "", false);

	require(streq(meant, loaded) && streq(saved.state.variables, received.state.variables));

	/* Whatever PIPESTATUS held, the prologue has only numbers of it. */
	buf_resize(&packed, 0);
	state_text_add_prologue(&packed, &received);
	require(!buf_str(
		&packed)[strspn(buf_str(&packed), "!(\\builtin exit0123456789)>/dev/null|&:\n")]);
	return 0;
}
