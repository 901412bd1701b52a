#include "policy/compiled.h"

#include <string.h>

static void pack_idle(const struct idle_rules *idle, struct buf *out)
{
	pack_u64(out, idle->count);
	pack_bytes(out, idle->texts.data, idle->texts.len);
}

static void unpack_idle(struct reader *in, struct idle_rules *idle)
{
	idle->count = reader_u64(in);

	struct bytes texts = reader_bytes(in);

	buf_add(&idle->texts, texts.data, texts.len);
}

void compiled_pack(struct profile *profile, const struct buf *key, size_t first_limit,
                   struct buf *out)
{
	const struct network_profile *network = &profile->network;
	struct bytes index = ruleset_index(profile->rules);
	auto_buf struct buf rest = { 0 };

	ruleset_describe(profile->rules, &profile->rules_description);
	pack_str(&rest, buf_str(&profile->rules_description));
	pack_idle(&network->idle_denies, &rest);
	pack_idle(&network->idle_asks, &rest);
	for (size_t i = first_limit; i < network->rules.len; i++) {
		pack_u32(&rest, network->rules.items[i].effect);
		pack_str(&rest, network->rules.items[i].text);
	}
	buf_add(out, index.data, index.len);
	pack_bytes(out, key->data, key->len);
	pack_bytes(out, rest.data, rest.len);
}

static int unpack_rest(struct reader in, struct profile *profile, struct error *err)
{
	struct network_profile *network = &profile->network;

	buf_add_str(&profile->rules_description, reader_str(&in));
	unpack_idle(&in, &network->idle_denies);
	unpack_idle(&in, &network->idle_asks);
	while (in.left > 0 && !in.bad) {
		enum rule_effect effect = reader_u32(&in);

		TRY(net_rules_add_limit(&network->rules, effect, reader_str(&in), err));
	}
	return in.bad ? error_msg(err, "the compiled rules are damaged; reload sbshd") : 1;
}

int compiled_load(int fd, const struct buf *key, const struct ruleset_options *options,
                  struct profile *profile, struct error *err)
{
	struct bytes after = { "", 0 };
	struct ruleset *rules = ruleset_map(options, fd, &after);
	struct reader in = reader_of(after.data, after.len);
	struct bytes own_key = reader_bytes(&in);
	struct bytes rest = reader_bytes(&in);

	if (!reader_finish(&in) || own_key.len != key->len ||
	    memcmp(own_key.data, key->data, key->len) != 0) {
		ruleset_free(rules);
		return 0;
	}
	profile->rules = rules;
	return unpack_rest(reader_of(rest.data, rest.len), profile, err);
}
