/* The command's three streams. They are made inside, so that it may reopen them as /dev/stdout. */
#pragma once

#include "base/error.h"
#include "wire/messages.h"

struct streams {
	int inner[STREAM_COUNT]; /* For the command. */
	int terminal;            /* The descriptor in inner that is a terminal, or -1. */
	struct fd_list outer;    /* For the runner, one for each stream. */
};

int streams_open(const uint32_t kinds[STREAM_COUNT], struct streams *ret_streams,
                 struct error *err);
void streams_close(struct streams *streams);
