#include "runner/handover.h"

#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"

bool handover_open(struct handover *handover, struct relay *relay)
{
	struct shell_state *shell_state = &handover->shell_state;

	handover->is_wanted = relay->caller.len > STREAM_COUNT;
	if (!handover->is_wanted)
		return true;
	handover->fd = relay->caller.fds[--relay->caller.len];
	if (!shell_state_read(handover->fd, shell_state))
		return false;
	relay->may_be_kept = shell_state->is_script;
	relay->has_keyboard = relay->kinds[STDIN_FILENO] == STREAM_TERMINAL;
	buf_add(&relay->keyboard.waiting, shell_state->typed.data, shell_state->typed.len);
	shell_state->typed.len = 0;
	shell_state_pack(shell_state, &handover->packed);
	return true;
}

bool handover_next(struct handover *handover, struct channel *supervisor,
                   const struct message *message, struct channel *init)
{
	auto_fd_list struct fd_list same_as_before = channel_take_fds(supervisor, message);
	struct request request;
	bool valid = request_unpack(message, &request) &&
	             shell_state_read(handover->fd, &handover->shell_state);
	struct shell_state position = handover->shell_state;
	struct buf *packed = &handover->packed;

	request_free(&request);
	if (!valid)
		return false;
	position.state = shell_state_new(false).state; /* Bash still has it. */
	buf_resize(packed, 0);
	shell_state_pack(&position, packed);
	handover->is_wanted = true;
	command_send(init,
	             &(struct command){ .line = request.line, .shell_state = buf_bytes(packed) });
	return true;
}

/* Programs that drive a prompt begin with `stty -echo`. No other mode outlasts its command. */
static void keep_echo(const struct relay *relay)
{
	struct termios outer = relay->saved_modes;

	if (!relay->is_raw || !relay->has_keyboard ||
	    relay->keyboard.echoes == (bool)(outer.c_lflag & ECHO))
		return;
	outer.c_lflag ^= ECHO;
	tcsetattr(relay->terminal, TCSANOW, &outer);
}

void handover_return(struct handover *handover, const struct relay *relay, uint32_t status)
{
	struct shell_state *shell_state = &handover->shell_state;

	if (!handover->is_wanted)
		return;
	if (shell_state->fate == FATE_GOES_ON && status < STATUS_SIGNAL_BASE)
		keep_echo(relay);
	shell_state->typed = buf_bytes(&relay->keyboard.waiting);
	(void)shell_state_write(handover->fd, shell_state);
	handover->is_wanted = false;
}
