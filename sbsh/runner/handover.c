#include "runner/handover.h"

#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"

bool handover_open(struct handover *handover, struct relay *relay)
{
	struct carry *carry = &handover->carry;

	handover->is_wanted = relay->caller.len > STREAM_COUNT;
	if (!handover->is_wanted)
		return true;
	handover->fd = relay->caller.fds[--relay->caller.len];
	if (!carry_read(handover->fd, carry))
		return false;
	relay->may_be_kept = carry->is_script;
	relay->has_keyboard = relay->kinds[STDIN_FILENO] == STREAM_TERMINAL;
	buf_add(&relay->keyboard.waiting, carry->typed.data, carry->typed.len);
	carry->typed.len = 0;
	carry_pack(carry, &handover->packed);
	return true;
}

bool handover_next(struct handover *handover, struct channel *supervisor,
                   const struct message *message, struct channel *init)
{
	auto_fd_list struct fd_list same_as_before = channel_take_fds(supervisor, message);
	struct request request;
	bool valid =
		request_unpack(message, &request) && carry_read(handover->fd, &handover->carry);
	struct carry position = handover->carry;
	struct buf *packed = &handover->packed;

	request_free(&request);
	if (!valid)
		return false;
	position.state = carry_new(false).state; /* Bash still has it. */
	buf_resize(packed, 0);
	carry_pack(&position, packed);
	handover->is_wanted = true;
	command_send(init, &(struct command){ .line = request.line,
	                                      .carry = { packed->data, packed->len } });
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
	struct carry *carry = &handover->carry;

	if (!handover->is_wanted)
		return;
	if (carry->fate == FATE_GOES_ON && status < STATUS_SIGNAL_BASE)
		keep_echo(relay);
	carry->typed = (struct bytes){ relay->keyboard.waiting.data, relay->keyboard.waiting.len };
	(void)carry_write(handover->fd, carry);
	handover->is_wanted = false;
}
