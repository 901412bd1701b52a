#include "session/git/renames.h"

#include "session/git/checkout.h"

/* The files that differ between two trees in a way that filter names, as --diff-filter does. */
struct difference {
	const char *from;
	const char *to;
	const char *filter;
};

static int list_both(const struct history *history, struct difference one, struct difference other,
                     struct strv *files)
{
	auto_strv struct strv ones = { 0 };
	auto_strv struct strv others = { 0 };

	TRY(history_diff(history, one.from, one.to, one.filter, &ones));
	TRY(history_diff(history, other.from, other.to, other.filter, &others));
	for (size_t i = 0; i < ones.len; i++)
		if (strv_find_sorted(&others, ones.items[i]))
			strv_add(files, ones.items[i]);
	return 0;
}

static int take_merged(const struct history *history, const struct rename_sides *sides,
                       const struct strv *files)
{
	TRY(checkout_files(history, "agents", sides->agents, files));
	TRY(checkout_files(history, "merged", sides->merged, files));
	for (size_t i = 0; i < files->len; i++)
		if (checkout_matches_view(history, "agents", files->items[i]))
			TRY(checkout_put(history, "merged", files->items[i], CHECKOUT_VIEW));
	return 0;
}

static int take_hosts_as_base(const struct history *history, const struct rename_sides *sides,
                              const struct strv *files)
{
	TRY(checkout_files(history, "hosts", sides->hosts, files));
	for (size_t i = 0; i < files->len; i++)
		TRY(checkout_put(history, "hosts", files->items[i], CHECKOUT_BASE));
	return 0;
}

static int follow_agents_renames(const struct history *history, const struct rename_sides *sides)
{
	auto_strv struct strv old_names = { 0 };
	auto_strv struct strv new_names = { 0 };

	TRY(list_both(history, (struct difference){ sides->hosts, sides->merged, "D" },
	              (struct difference){ sides->base, sides->hosts, "M" }, &old_names));
	TRY(list_both(history, (struct difference){ sides->agents, sides->merged, "M" },
	              (struct difference){ sides->hosts, sides->merged, "A" }, &new_names));
	TRY(take_hosts_as_base(history, sides, &old_names));
	return take_merged(history, sides, &new_names);
}

static int follow_hosts_renames(const struct history *history, const struct rename_sides *sides)
{
	auto_strv struct strv old_names = { 0 };
	auto_strv struct strv new_names = { 0 };

	TRY(list_both(history, (struct difference){ sides->agents, sides->merged, "D" },
	              (struct difference){ sides->base, sides->agents, "M" }, &old_names));
	TRY(list_both(history, (struct difference){ sides->agents, sides->merged, "A" },
	              (struct difference){ sides->hosts, sides->merged, "M" }, &new_names));
	TRY(take_hosts_as_base(history, sides, &new_names));
	TRY(take_merged(history, sides, &new_names));
	return take_merged(history, sides, &old_names);
}

int renames_follow(const struct history *history, const struct rename_sides *sides)
{
	TRY(follow_agents_renames(history, sides));
	return follow_hosts_renames(history, sides);
}
