/* From the sections that concern an account to its profile. */
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "policy/claude_paths.h"
#include "policy/compiled.h"
#include "policy/netkeys.h"
#include "policy/rules.h"
#include "policy/toolchain.h"

struct layers {
	const struct section **sections;
	size_t len;
	size_t first_granting; /* The last that says inherit = no. */
	bool denies_fetching;  /* Some layer denies WebFetch whole, or asks about all of it. */
};

/* What must be known before there can be a ruleset. */
struct draft {
	const struct policy *policy;
	const struct account *account;
	struct profile *profile;
	const struct setting *workspace;
	struct ruleset_options options;
	/* A policy's own `background = keep` or `publish`, until a later layer overrides that. */
	const struct setting *needs_session;
	const struct setting *needs_jobs;
};

static void layers_free(struct layers *layers)
{
	free(layers->sections);
}

/* The ann of CORP\ann and of ann@corp. The caller frees it. */
static char *without_domain(const char *name)
{
	const char *backslash = strrchr(name, '\\');
	const char *start = backslash ? backslash + 1 : name;

	return xstrndup(start, strcspn(start, "@"));
}

static bool differs_in_domain(const char *one, const char *other)
{
	if (!strpbrk(one, "@\\") && !strpbrk(other, "@\\"))
		return false;

	auto_free char *first = without_domain(one);
	auto_free char *second = without_domain(other);

	return strcasecmp(first, second) == 0;
}

/*
 * Whether a section's name means this user or group: 1 or 0. Directory services ignore case, so a
 * name in another case does too, unless it belongs to someone else. So does a name with its domain
 * written another way, if NSS says so.
 */
static int name_matches(const struct section *section, const char *name, struct error *err)
{
	auto_free char *known = NULL;
	bool same_letters = strcasecmp(section->name, name) == 0;

	if (!same_letters && !differs_in_domain(section->name, name))
		return 0;
	if (streq(section->name, name))
		return 1;

	int result = account_spelling(section->name, section->kind == SECTION_GROUP, &known, err);

	if (result < 0)
		return result == -ENOENT ? same_letters : result;
	return streq(known, name);
}

int section_concerns(const struct section *section, const struct account *account,
                     struct error *err)
{
	int result = 0;

	if (section->kind == SECTION_USER)
		return name_matches(section, account->name, err);
	if (section->kind != SECTION_GROUP)
		return 1;
	for (size_t i = 0; i < account->groups.len && result == 0; i++)
		result = name_matches(section, account->groups.items[i], err);
	return result ?: account_is_listed_in(account, section->name, err);
}

static void add_layer(struct layers *layers, const struct section *section)
{
	layers->sections = xreallocarray(layers->sections, layers->len + 1, sizeof(void *));
	layers->sections[layers->len++] = section;
	for (const struct setting *at = section->values; at; at = at->next_value)
		layers->denies_fetching |= at->key->type == KEY_NETWORK && !at->key->grant &&
		                           streq(at->text, "WebFetch");
}

static void add_with_presets(const struct policy *policy, struct layers *layers,
                             const struct section *section)
{
	if (section->drops_grants)
		layers->first_granting = layers->len;
	for (const struct setting *at = section->values; at; at = at->next_value)
		if (at->key->type == KEY_PRESET)
			add_layer(layers, section_named(policy, SECTION_PRESET, at->text));
	add_layer(layers, section);
}

static int find_layers(const struct policy *policy, const struct account *account,
                       struct layers *layers, struct error *err)
{
	for (enum section_kind kind = SECTION_DEFAULT; kind <= SECTION_FLAGS; kind++) {
		for (const struct section *at = policy->sections; at; at = at->next) {
			int applies = at->kind == kind ? section_concerns(at, account, err) : 0;

			TRY(applies);
			if (applies)
				add_with_presets(policy, layers, at);
		}
	}
	return 0;
}

static bool is_dropped(const struct layers *layers, size_t index, const struct setting *setting)
{
	/* Claude Code still reaches its model then, so a shipped preset keeps its host. */
	if (layers->denies_fetching && setting->key->type == KEY_NETWORK && setting->key->grant &&
	    !layers->sections[index]->built_in)
		return true;
	return setting->key->grant && index < layers->first_granting &&
	       (!layers->sections[index]->built_in ||
	        layers->sections[index]->kind == SECTION_PRESET);
}

int policy_visit_settings(const struct policy *policy, const struct account *account,
                          void (*visit)(const struct setting *setting, void *context),
                          void *context, struct error *err)
{
	__attribute__((cleanup(layers_free))) struct layers layers = { 0 };

	TRY(find_layers(policy, account, &layers, err));
	for (size_t i = 0; i < layers.len; i++)
		for (const struct setting *at = layers.sections[i]->settings; at; at = at->next)
			if (!is_dropped(&layers, i, at))
				visit(at, context);
	return 0;
}

static int expand(const struct draft *draft, const struct setting *setting, char **ret_path,
                  struct error *err)
{
	const struct account *account = draft->account;
	int result = key_expand_path(setting->text, account->name, account->home, ret_path, err);

	if (result < 0)
		return fault_at(err, setting->position, "%s for %s: %s", setting->name,
		                account->name, err->text);
	return 0;
}

/* `hide = a b` may lack its comma. A word that is all wildcards and dots names no path alone. */
static void add_each_word(struct strv *patterns, const char *text)
{
	auto_free char *words = xstrdup(text);
	char *next = strchr(text, ' ') && !strstr(text, "\\ ") ? words : NULL;

	for (const char *word; (word = strsep(&next, " "));)
		if (word[strspn(word, "*?./~")] && !strstr(word, ".."))
			strv_add(patterns, text_after(word, "./") ?: word);
}

static int apply(struct draft *draft, const struct setting *setting, bool asked, struct error *err)
{
	void *field = (char *)draft->profile + setting->key->offset;
	char *path;

	switch (setting->key->type) {
	case KEY_CHOICE:
		if (streq(setting->name, "mode"))
			draft->options.mode = (enum gate_mode)setting->number;
		if (streq(setting->name, "trace"))
			draft->options.traces_on_need = streq(setting->text, "auto");
		if (streq(setting->name, "shell"))
			draft->options.plain = streq(setting->text, "plain");
		if (streq(setting->name, "apparmor"))
			draft->profile->apparmor_required = streq(setting->text, "required");
		if (streq(setting->name, "writes"))
			draft->options.writes = (enum writes)setting->number;
		if (streq(setting->name, "exec_writable"))
			draft->options.exec_writable = setting->number;
		if (streq(setting->name, "save_work"))
			draft->profile->saves_work = setting->number;
		if (streq(setting->name, "background"))
			draft->options.keeps_jobs = setting->number;
		if (streq(setting->name, "backend"))
			draft->profile->backend = (enum backend)setting->number;
		break;
	case KEY_IMAGE:
		free(draft->profile->image);
		draft->profile->image = xstrdup(setting->text);
		break;
	case KEY_PROGRAM:
	case KEY_GROUP:
		free(*(char **)field);
		*(char **)field = streq(setting->text, "none") ? NULL : xstrdup(setting->text);
		break;
	case KEY_NUMBER:
		*(uint64_t *)field = setting->number;
		break;
	case KEY_LIMIT:
		*(struct limit *)field =
			(struct limit){ setting->number, asked && setting->number };
		break;
	case KEY_WORKSPACE:
		draft->workspace = setting;
		break;
	case KEY_MOUNTS:
		if (setting->text[0] == '$') {
			strv_add(field, setting->text);
			break;
		}
		TRY(expand(draft, setting, &path, err));
		strv_push(field, path);
		break;
	case KEY_ENV:
		draft->options.path = text_after(setting->text, "PATH=") ?: draft->options.path;
		strv_add(field, setting->text);
		break;
	case KEY_PORTS:
		strv_add(field, setting->text);
		break;
	case KEY_HIDE:
		strv_add(field, setting->text);
		if (!setting->key->grant)
			add_each_word(field, setting->text);
		break;
	default:
		return netkeys_apply(draft->policy, draft->account, setting,
		                     &draft->profile->network, err);
	}
	return 0;
}

/* The program runs outside the container, and the workspace gets the agent's changes. */
static int check_notify(const struct profile *profile, struct error *err)
{
	auto_free char *workspace = xrealpath(profile->workspace);
	auto_free char *way = xstrdup(profile->notify);
	bool is_inside = path_below(way, profile->workspace);

	for (char *slash; workspace && !is_inside && (slash = strrchr(way, '/')); *slash = '\0') {
		auto_free char *real = xrealpath(way);

		is_inside = real && path_below(real, workspace);
	}
	if (is_inside)
		return error_msg(err, "notify = %s lies in the workspace %s; move the program out",
		                 profile->notify, profile->workspace);
	return 0;
}

static void note_needs(struct draft *draft, const struct section *section)
{
	for (const struct setting *at = section->values; at; at = at->next_value) {
		if (streq(at->name, "writes") || streq(at->name, "background"))
			draft->needs_session = draft->needs_jobs = NULL;
	}
	for (const struct setting *at = section->values; at && !section->built_in;
	     at = at->next_value) {
		if (streq(at->name, "background") && at->number)
			draft->needs_session = at;
		if (at->key->type == KEY_PORTS)
			draft->needs_jobs = at;
	}
}

/* A later layer's `writes` may switch jobs off, as in `preset = dev` with `writes = discard`. */
static int settle_jobs(struct draft *draft, struct error *err)
{
	bool has_session = draft->options.writes == WRITES_KEEP;

	if (draft->needs_session && !has_session)
		return fault_at(err, draft->needs_session->position,
		                "background = keep needs writes = keep");
	draft->options.keeps_jobs &= has_session;
	if (draft->needs_jobs && !draft->options.keeps_jobs)
		return fault_at(err, draft->needs_jobs->position,
		                "publish needs background = keep and writes = keep");
	if (!draft->options.keeps_jobs)
		strv_free(&draft->profile->published);
	strv_sort_unique(&draft->profile->published);
	return 0;
}

/* Any account's port counts, or a proxy would lead from one session into another. */
static int deny_published_ports(const struct policy *policy, struct net_rules *rules,
                                struct error *err)
{
	static const char *const hosts[] = { LOCALHOST, "127.0.0.1", "[::1]" };

	for (const struct section *section = policy->sections; section; section = section->next)
		for (const struct setting *at = section->values; at; at = at->next_value)
			for (size_t i = 0; at->key->type == KEY_PORTS && i < ARRAY_LEN(hosts);
			     i++) {
				auto_free char *rule = xasprintf("%s:%s", hosts[i], at->text);

				TRY(net_rules_add(rules, RULE_DENY, rule, err));
			}
	return 0;
}

static int apply_values(struct draft *draft, const struct layers *layers, struct error *err)
{
	struct profile *profile = draft->profile;

	for (size_t i = 0; i < layers->len; i++) {
		const struct section *section = layers->sections[i];

		for (const struct setting *at = section->values; at; at = at->next_value)
			if (!is_dropped(layers, i, at))
				TRY(apply(draft, at, !section->built_in, err));
		note_needs(draft, section);
	}
	TRY(settle_jobs(draft, err));
	if (!draft->workspace)
		return error_msg(err, "the policy names no workspace");
	TRY(expand(draft, draft->workspace, &profile->workspace, err));
	if (profile->notify)
		TRY(check_notify(profile, err));
	draft->options.workspace = profile->workspace;
	profile->home = xstrdup(draft->account->home);
	profile->uid = draft->account->uid;
	if (!profile->image)
		profile->image = xstrdup(backend_traits[profile->backend].default_image);
	claude_apply_outside_denies(profile);
	strv_sort_unique(&profile->hide);
	if (profile->network.ssh_key_count > 0)
		strv_add(&profile->env, "SSH_AUTH_SOCK=" INSIDE_SSH_AGENT);
	return netkeys_finish(draft->policy, draft->account, &profile->network, err);
}

static int apply_rules(const struct policy *policy, const struct layers *layers,
                       struct profile *profile, struct error *err)
{
	auto_rules_builder struct rules_builder builder = rules_builder_of(policy, profile->rules);

	builder.network = &profile->network;
	for (const struct section *tool = policy->sections; tool; tool = tool->next) {
		const struct setting *at = tool->kind == SECTION_TOOL ? tool->settings : NULL;

		for (; at; at = at->next)
			TRY(rules_add(&builder, tool, at, err));
	}
	for (size_t i = 0; i < layers->len; i++)
		for (const struct setting *at = layers->sections[i]->settings; at; at = at->next)
			if (!is_dropped(layers, i, at))
				TRY(rules_add(&builder, layers->sections[i], at, err));
	return 0;
}

/* All that apply_rules() depends on. */
static void pack_rules_key(const struct layers *layers, const struct profile *profile,
                           struct buf *out)
{
	pack_str(out, profile->digest);
	pack_str(out, profile->workspace);
	pack_u64(out, layers->len);
	for (size_t i = 0; i < layers->len; i++) {
		const struct section *section = layers->sections[i];

		pack_u32(out, section->kind);
		pack_str(out, section->name);
		pack_str(out, section->position.file ?: "");
		pack_u32(out, section->position.line);
	}
	net_rules_pack(&profile->network.rules, out);
}

static int find_rules(const struct draft *draft, const struct layers *layers, int fd,
                      struct buf *compiled, struct error *err)
{
	struct profile *profile = draft->profile;
	size_t first_limit = profile->network.rules.len;
	auto_buf struct buf key = { 0 };

	pack_rules_key(layers, profile, &key);

	int is_loaded = fd >= 0 ? compiled_load(fd, &key, &draft->options, profile, err) : 0;

	if (is_loaded)
		return is_loaded;
	profile->rules = ruleset_new(&draft->options);
	TRY(apply_rules(draft->policy, layers, profile, err));
	if (compiled)
		compiled_pack(profile, &key, first_limit, compiled);
	return 0;
}

void policy_offer_repository(struct policy *policy, const char *top)
{
	policy->repository = arena_strdup(&policy->arena, top);
}

static void add_repository(const struct policy *policy, const struct layers *layers,
                           struct profile *profile)
{
	if (!policy->repository || profile->outside_denies.len > 0)
		return;
	for (size_t i = layers->first_granting; i < layers->len; i++)
		if (layers->sections[i] == section_named(policy, SECTION_PRESET, "dev"))
			strv_add(&profile->mounts, policy->repository);
}

int policy_resolve(const struct policy *policy, const struct account *account,
                   struct profile **ret_profile, struct error *err)
{
	return policy_resolve_compiled(policy, account, -1, ret_profile, NULL, err);
}

int policy_resolve_compiled(const struct policy *policy, const struct account *account, int fd,
                            struct profile **ret_profile, struct buf *compiled, struct error *err)
{
	__attribute__((cleanup(layers_free))) struct layers layers = { 0 };
	auto_profile struct profile *profile = xcalloc(1, sizeof(*profile));
	struct draft draft = {
		.policy = policy, .account = account, .profile = profile, .options.path = IMAGE_PATH
	};
	SHA2_CTX digest = policy->digest;

	TRY(find_layers(policy, account, &layers, err));
	TRY(apply_values(&draft, &layers, err));
	add_repository(policy, &layers, profile);

	auto_free char *path = toolchains_apply(profile, draft.options.path);

	strv_sort_unique(&profile->mounts);
	draft.options.path = path;
	SHA256End(&digest, profile->digest);
	TRY(find_rules(&draft, &layers, fd, compiled, err));
	profile->options = ruleset_options(profile->rules);
	TRY(deny_published_ports(policy, &profile->network.rules, err));
	profile->policy_read_ms = policy->read_ms;
	*ret_profile = take_ptr(&profile);
	return 0;
}

uint64_t profile_writable_size(const struct profile *profile)
{
	uint64_t half = profile->limits.memory.value / 2;

	if (profile->options->writes == WRITES_NONE || half == 0)
		return profile->tmp_size;
	return half < profile->tmp_size ? half : profile->tmp_size;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	free(profile->workspace);
	free(profile->home);
	strv_free(&profile->published);
	free(profile->approvers);
	free(profile->notify);
	free(profile->image);
	if (profile->image_root)
		fd_close(&profile->image_lock_fd);
	free(profile->image_root);
	strv_free(&profile->image_env);
	if (profile->etc_root)
		fd_close(&profile->etc_lock_fd);
	free(profile->etc_root);
	strv_free(&profile->home_items);
	if (profile->rules)
		ruleset_free(profile->rules);
	buf_free(&profile->rules_description);
	strv_free(&profile->hide);
	strv_free(&profile->show);
	strv_free(&profile->edit_denies);
	strv_free(&profile->outside_denies);
	strv_free(&profile->toolchain_dirs);
	strv_free(&profile->mounts);
	strv_free(&profile->toolchains);
	strv_free(&profile->programs);
	strv_free(&profile->env);
	network_profile_free(&profile->network);
	free(profile);
}
