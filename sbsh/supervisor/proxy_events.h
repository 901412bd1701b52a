/* All that the supervisor does for a proxy. */
#pragma once

#include "supervisor/job.h"

/* Takes in what the proxy has sent. A failure means that the command cannot go on. */
int proxy_events_hear(struct job *job, struct error *err);
/* Once the container is gone: has the proxy report what was under way, and ends it. */
int proxy_events_finish(struct job *job, struct error *err);
