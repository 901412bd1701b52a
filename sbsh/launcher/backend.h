/* Which backend runs the image that --image names. */
#pragma once

#include "policy/policy.h"

/*
 * Sets `backend` to the one that has the image. Where both have it, that is the namespace backend,
 * unless the policy asks for Docker.
 */
int backend_follow_image(struct policy *policy, const struct account *account, struct error *err);
