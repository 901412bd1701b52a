#include "launcher/backend.h"

#include "base/contract.h"
#include "base/text.h"
#include "container/docker/api.h"
#include "container/image/store.h"

static bool docker_has(const char *name)
{
	json_auto_t *image = NULL;
	const char *socket;
	struct error ignored;

	return docker_socket(&socket, &ignored) == 0 &&
	       docker_inspect_image(socket, name, &image, &ignored) == 0;
}

/* An image that neither has is left to Docker, whose refusal names both remedies. */
static enum backend choose(const struct profile *profile)
{
	if (streq(profile->image, HOST_IMAGE))
		return BACKEND_NAMESPACE;
	if (!store_has(profile->image) ||
	    (profile->backend == BACKEND_DOCKER && docker_has(profile->image)))
		return BACKEND_DOCKER;
	return BACKEND_NAMESPACE;
}

int backend_follow_image(struct policy *policy, const struct account *account, struct error *err)
{
	auto_profile struct profile *profile = NULL;
	struct error ignored;

	/* The supervisor meets the same fault, and records it. */
	if (policy_resolve(policy, account, &profile, &ignored) < 0)
		return 0;
	return policy_override(policy, "--image", "backend", backend_names[choose(profile)], err);
}
