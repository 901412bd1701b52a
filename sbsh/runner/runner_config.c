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

void brief_pack(const struct brief *brief, struct buf *out)
{
	pack_profile(&brief->profile, out);
	pack_bytes(out, brief->rules.data, brief->rules.len);
	pack_str(out, brief->help);
	hide_pack_rules(&brief->hide, out);
	hide_pack_results(&brief->hide, out);
	pack_u32(out, brief->has_secrets);
	pack_u32(out, brief->wants_forecast);
	pack_bytes(out, brief->forecast.data, brief->forecast.len);
}

int brief_unpack(struct bytes packed, struct brief *ret_brief, struct error *err)
{
	struct brief *brief = memset(ret_brief, 0, sizeof(*ret_brief));
	struct reader in = reader_of(packed.data, packed.len);

	unpack_profile(&in, &brief->profile);
	brief->rules = reader_bytes(&in);
	brief->help = reader_str(&in);
	hide_unpack_rules(&in, &brief->hide);
	hide_unpack_results(&in, &brief->hide);
	brief->has_secrets = reader_u32(&in);
	brief->wants_forecast = reader_u32(&in);
	brief->forecast = reader_bytes(&in);

	struct reader rules = reader_of(brief->rules.data, brief->rules.len);

	brief->options = ruleset_options_unpack(&rules);
	brief->profile.options = &brief->options;
	return reader_finish(&in) && !rules.bad
	               ? 0
	               : error_msg(err, "the container's description is damaged");
}

void brief_free(struct brief *brief)
{
	struct profile *profile = &brief->profile;

	strv_free(&profile->mounts);
	strv_free(&profile->env);
	strv_free(&profile->programs);
	net_rules_free(&profile->network.rules);
	strv_free(&profile->image_env);
	hide_spec_free(&brief->hide);
}

struct container_spec brief_container(const struct brief *brief, const struct account *account)
{
	return (struct container_spec){ .profile = &brief->profile,
		                        .account = account,
		                        .hide = &brief->hide,
		                        .layer_fd = -1,
		                        .init_fd = -1,
		                        .door_fd = -1,
		                        .help = brief->help };
}
