#include "ctl/policy/subject.h"

#include <getopt.h>
#include <unistd.h>

#include "policy/file/fault.h"

static int find_account(const char *user, struct account *ret_account, struct error *err)
{
	int result = user ? account_by_name(user, ret_account, err)
	                  : account_by_uid(getuid(), ret_account, err);

	if (result != -ENOENT)
		return result;

	auto_free char *name = user ? xstrdup(user) : xasprintf("%u", getuid());

	say("note: %s, so no [group] section applies", err->text);
	account_stand_in(name, ret_account);
	return 0;
}

int subject_load_policy(struct subject *subject, const char *config, struct error *err)
{
	return policy_load(config, config ? POLICY_ANY_OWNER : POLICY_ROOT_ONLY, &subject->policy,
	                   err);
}

int subject_load(struct subject *subject, const char *config, const char *user, struct error *err)
{
	TRY(subject_load_policy(subject, config, err));
	TRY(find_account(user, &subject->account, err));
	return policy_resolve(subject->policy, &subject->account, &subject->profile, err);
}

void subject_free(struct subject *subject)
{
	profile_free(subject->profile);
	account_free(&subject->account);
	policy_free(subject->policy);
	*subject = (struct subject){ 0 };
}

int subject_read_flags(int argc, char **argv, int operands_max, bool takes_since,
                       struct subject_flags *ret_flags, struct error *err)
{
	static const struct option options[] = {
		{ "since", required_argument, NULL, 's' },
		{ "config", required_argument, NULL, 'c' },
		{ "user", required_argument, NULL, 'u' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct subject_flags flags = { 0 };

	for (int option;
	     (option = getopt_long(argc, argv, ":h", options + !takes_since, NULL)) != -1;) {
		if (option == 'c')
			flags.config = optarg;
		else if (option == 'u')
			flags.user = optarg;
		else if (option == 's')
			flags.since = optarg;
		else if (option == 'h')
			flags.help = true;
		else
			return error_msg(err, "%s %s; see sbshctl %s --help", argv[optind - 1],
			                 option == ':' ? "needs a value" : "is not an option",
			                 argv[0]);
	}
	if (argc - optind > operands_max)
		return error_msg(err, "unexpected argument '%s'; see sbshctl %s --help",
		                 argv[optind + operands_max], argv[0]);
	flags.operand = argv[optind];
	*ret_flags = flags;
	return 0;
}
