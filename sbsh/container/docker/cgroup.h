/*
 * The account's cgroup under Docker, which becomes each container's CgroupParent:
 * docker_cgroup_plan(), docker_cgroup_prepare(), and cgroup_borrow() once the container runs. Only
 * root can set its limits, so for anyone else there is none.
 */
#pragma once

#include "container/docker/docker.h"

/* Sets cgroup_parent and placeholders, and changes nothing. limits are the policy's. */
int docker_cgroup_plan(struct docker *docker, uid_t uid, const struct limits *limits,
                       struct error *err);

/*
 * account is from cgroup_account_limits(). The caller removes each placeholder with
 * cgroup_remove() once the container has gone, whatever the result.
 */
int docker_cgroup_prepare(const struct docker *docker, const struct limits *account,
                          struct error *err);
