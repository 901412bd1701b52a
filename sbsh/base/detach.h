/* The first step of a process that is forked to serve one command. */
#pragma once

/* Only SIGTERM is heard from here on, by polling, and orphans of descendants come to this process.
 */
void process_detach(const char *name);
