#include "container/runner_config.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "wire/runner.h"

static void pack_account(const struct account *account, struct buf *out)
{
	pack_str(out, account->name);
	pack_str(out, account->home);
	pack_u32(out, account->uid);
	pack_u32(out, account->gid);
	pack_strv(out, &account->groups);
	for (size_t i = 0; i < account->groups.len; i++)
		pack_u32(out, account->gids[i]);
}

static void unpack_account(struct reader *in, struct account *account)
{
	account->name = (char *)reader_str(in);
	account->home = (char *)reader_str(in);
	account->uid = reader_u32(in);
	account->gid = reader_u32(in);
	reader_strv(in, &account->groups);
	account->gids = xcalloc(account->groups.len + 1, sizeof(gid_t));
	for (size_t i = 0; i < account->groups.len; i++)
		account->gids[i] = reader_u32(in);
}

static void pack_profile(const struct profile *profile, struct buf *out)
{
	pack_str(out, profile->workspace);
	pack_strv(out, &profile->mounts);
	pack_strv(out, &profile->env);
	pack_strv(out, &profile->programs);
	pack_strv(out, &profile->home_items);
	pack_str(out, profile->etc_root ?: "");
	net_rules_pack(&profile->network.rules, out);
	pack_u32(out, profile->backend);
	pack_str(out, profile->image);
	pack_str(out, profile->image_root ?: "");
	pack_strv(out, &profile->image_env);
	buf_add(out, &profile->limits, sizeof(profile->limits));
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
	reader_strv(in, &profile->home_items);
	profile->etc_root = (char *)reader_str(in);
	if (!profile->etc_root[0])
		profile->etc_root = NULL;
	net_rules_unpack(in, &profile->network.rules);
	profile->backend = reader_u32(in);
	profile->image = (char *)reader_str(in);
	profile->image_root = (char *)reader_str(in);
	if (!profile->image_root[0])
		profile->image_root = NULL;
	reader_strv(in, &profile->image_env);

	struct bytes limits = reader_raw(in, sizeof(profile->limits));

	memcpy(&profile->limits, limits.data, limits.len);
	profile->tmp_size = reader_u64(in);
	profile->capture = reader_u64(in);
	profile->apparmor_required = reader_u32(in);
}

static void pack_session(const struct session_config *session, struct buf *out)
{
	pack_str(out, session->workspace ? session->workspace : "");
	pack_bytes(out, session->fingerprint.data, session->fingerprint.len);
	pack_u64(out, session->limits.size);
	pack_u64(out, session->limits.keep_for_ms);
	pack_u64(out, session->limits.account_bytes);
	pack_u64(out, session->max_sessions);
	pack_str(out, session->owner_home ? session->owner_home : "");
	pack_u32(out, session->saves_work);
	pack_u32(out, session->holds_secret);
}

static void unpack_session(struct reader *in, struct session_config *session)
{
	session->workspace = reader_str(in);
	session->fingerprint = reader_bytes(in);
	session->limits.size = reader_u64(in);
	session->limits.keep_for_ms = reader_u64(in);
	session->limits.account_bytes = reader_u64(in);
	session->max_sessions = reader_u64(in);
	session->owner_home = reader_str(in);
	session->saves_work = reader_u32(in);
	session->holds_secret = reader_u32(in);
}

static void pack_config(const struct runner_config *runner_config, struct buf *out)
{
	pack_account(&runner_config->account, out);
	pack_profile(&runner_config->profile, out);
	ruleset_options_pack(runner_config->profile.options, out);
	pack_str(out, runner_config->help);
	hide_pack_rules(&runner_config->hide, out);
	hide_pack_results(&runner_config->hide, out);
	pack_session(&runner_config->session, out);
	pack_u32(out, runner_config->is_ahead);
	pack_u32(out, runner_config->keeps_view);
	pack_u32(out, runner_config->has_secrets);
	pack_u32(out, runner_config->wants_expected_env);
	pack_bytes(out, runner_config->expected_env.data, runner_config->expected_env.len);
}

int runner_config_store(const struct runner_config *runner_config, struct error *err)
{
	auto_close int fd = memfd_create("sbsh-config", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	auto_buf struct buf packed = { 0 };

	pack_config(runner_config, &packed);
	if (fd < 0 || fd_write_all(fd, packed.data, packed.len) < 0 ||
	    fcntl(fd, F_ADD_SEALS, CONFIG_SEALS) < 0)
		return error_set(err, errno, "cannot store the container's description");
	return take_fd(&fd);
}

int runner_config_load(int fd, struct runner_config *ret_config, struct error *err)
{
	struct runner_config *runner_config = memset(ret_config, 0, sizeof(*ret_config));
	int result = fd_read_shared(fd, &runner_config->packed);

	if (result < 0)
		return error_set(err, -result, "cannot read the container's description");

	struct reader in = reader_of(runner_config->packed.data, runner_config->packed.len);

	unpack_account(&in, &runner_config->account);
	unpack_profile(&in, &runner_config->profile);
	runner_config->profile.home = runner_config->account.home;
	runner_config->options = ruleset_options_unpack(&in);
	runner_config->profile.options = &runner_config->options;
	runner_config->help = reader_str(&in);
	hide_unpack_rules(&in, &runner_config->hide);
	hide_unpack_results(&in, &runner_config->hide);
	unpack_session(&in, &runner_config->session);
	runner_config->is_ahead = reader_u32(&in);
	runner_config->keeps_view = reader_u32(&in);
	runner_config->has_secrets = reader_u32(&in);
	runner_config->wants_expected_env = reader_u32(&in);
	runner_config->expected_env = reader_bytes(&in);
	return reader_finish(&in) ? 0 : error_msg(err, "the container's description is damaged");
}

void runner_config_free(struct runner_config *runner_config)
{
	struct profile *profile = &runner_config->profile;

	strv_free(&profile->mounts);
	strv_free(&profile->env);
	strv_free(&profile->programs);
	strv_free(&profile->home_items);
	net_rules_free(&profile->network.rules);
	strv_free(&profile->image_env);
	hide_spec_free(&runner_config->hide);
	free(runner_config->account.gids);
	strv_free(&runner_config->account.groups);
	buf_free(&runner_config->packed);
}

struct container_spec runner_config_container(const struct runner_config *runner_config)
{
	return (struct container_spec){ .profile = &runner_config->profile,
		                        .account = &runner_config->account,
		                        .hide = &runner_config->hide,
		                        .layer_fd = -1,
		                        .kept_view_fd = -1,
		                        .init_fd = -1,
		                        .proxy_fd = -1,
		                        .help = runner_config->help,
		                        .is_ahead = runner_config->is_ahead };
}
