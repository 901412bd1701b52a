/* Names the capabilities that sbshd was started without, as happens in a container. */
#pragma once

#include "base/error.h"

/* Fails if one is missing that every command needs. */
int capabilities_require(struct error *err);

/* Adds to a failure those that are missing and that `writes` or Docker need. */
void capabilities_advise(struct error *err);
