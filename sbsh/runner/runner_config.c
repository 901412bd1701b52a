#include "runner/runner_config.h"

#include <string.h>

#include "monitor/monitor_config.h"

static void pack_profile(const struct profile *profile, struct buf *out)
{
	pack_str(out, profile->workspace);
	pack_strv(out, &profile->mounts);
	pack_strv(out, &profile->env);
	pack_strv(out, &profile->programs);
	net_rules_pack(&profile->network.rules, out);
	pack_u32(out, profile->backend);
	pack_str(out, profile->image);
	pack_str(out, profile->image_root ?: "");
	pack_strv(out, &profile->image_env);
	limits_pack(&profile->limits, out);
	pack_u64(out, profile->tmp_size);
	pack_u64(out, profile->capture);
	pack_u32(out, profile->apparmor_required);
}

static void unpack_profile(struct reader *in, struct profile *profile)
{
	profile->workspace = (char *)reader_str(in);
	reader_strv(in, &profile->mounts);
	reader_strv(in, &profile->env);
	reader_strv(in, &profile->programs);
	net_rules_unpack(in, &profile->network.rules);
	profile->backend = reader_u32(in);
	profile->image = (char *)reader_str(in);
	profile->image_root = (char *)reader_str(in);
	if (!profile->image_root[0])
		profile->image_root = NULL;
	reader_strv(in, &profile->image_env);
	profile->limits = limits_unpack(in);
	profile->tmp_size = reader_u64(in);
	profile->capture = reader_u64(in);
	profile->apparmor_required = reader_u32(in);
}

void runner_config_pack(const struct runner_config *runner_config, struct buf *out)
{
	pack_profile(&runner_config->profile, out);
	pack_bytes(out, runner_config->rules.data, runner_config->rules.len);
	pack_str(out, runner_config->help);
	hide_pack_rules(&runner_config->hide, out);
	hide_pack_results(&runner_config->hide, out);
	pack_u32(out, runner_config->has_secrets);
	pack_u32(out, runner_config->wants_expected_env);
	pack_bytes(out, runner_config->expected_env.data, runner_config->expected_env.len);
}

int runner_config_unpack(struct bytes packed, struct runner_config *ret_config, struct error *err)
{
	struct runner_config *runner_config = memset(ret_config, 0, sizeof(*ret_config));
	struct reader in = reader_of(packed.data, packed.len);

	unpack_profile(&in, &runner_config->profile);
	runner_config->rules = reader_bytes(&in);
	runner_config->help = reader_str(&in);
	hide_unpack_rules(&in, &runner_config->hide);
	hide_unpack_results(&in, &runner_config->hide);
	runner_config->has_secrets = reader_u32(&in);
	runner_config->wants_expected_env = reader_u32(&in);
	runner_config->expected_env = reader_bytes(&in);

	struct reader rules = reader_of(runner_config->rules.data, runner_config->rules.len);

	runner_config->options = ruleset_options_unpack(&rules);
	runner_config->profile.options = &runner_config->options;
	return reader_finish(&in) && !rules.bad
	               ? 0
	               : error_msg(err, "the container's description is damaged");
}

void runner_config_free(struct runner_config *runner_config)
{
	struct profile *profile = &runner_config->profile;

	strv_free(&profile->mounts);
	strv_free(&profile->env);
	strv_free(&profile->programs);
	net_rules_free(&profile->network.rules);
	strv_free(&profile->image_env);
	hide_spec_free(&runner_config->hide);
}

struct container_spec runner_config_container(const struct runner_config *runner_config,
                                              const struct account *account)
{
	return (struct container_spec){ .profile = &runner_config->profile,
		                        .account = account,
		                        .hide = &runner_config->hide,
		                        .layer_fd = -1,
		                        .init_fd = -1,
		                        .proxy_fd = -1,
		                        .help = runner_config->help };
}
