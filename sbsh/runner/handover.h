/* Passes a shell's state from the client's memfd to init, and back. */
#pragma once

#include "runner/relay.h"
#include "wire/shell_state.h"

struct handover {
	bool is_wanted;
	int fd;
	struct shell_state shell_state;
	struct buf packed; /* For init. */
};

/* Takes the fourth of the relay's descriptors, if there is one. False if it holds no shell state.
 */
bool handover_open(struct handover *handover, struct relay *relay);
/* Sends init a script's next request. False if that is malformed. */
bool handover_next(struct handover *handover, struct channel *supervisor,
                   const struct message *message, struct channel *init);
/* Call it when the command has returned or relay_finish() is done, before the client is answered.
 */
void handover_return(struct handover *handover, const struct relay *relay, uint32_t status);
