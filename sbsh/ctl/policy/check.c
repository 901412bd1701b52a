/* sbshctl check: the policy as it was understood, and what is doubtful in it. */
#include <stdio.h>

#include "base/contract.h"
#include "base/text.h"
#include "container/image/store.h"
#include "ctl/ctl.h"
#include "ctl/policy/subject.h"
#include "policy/file/fault.h"

static const char usage[] = "usage: sbshctl check [--config FILE] [--user NAME]\n\n"
			    "Prints the policy as it was understood, then notes and warnings.\n"
			    "With --user, also prints what it comes to for that account.\n"
			    "Exits with 0, or with 125 if the policy is broken.\n";

/* All but the policy is in comments, so that the output is a policy file itself. */
static void add_comment(struct buf *out, const char *lead, const char *text, size_t len)
{
	buf_printf(out, "# %s", lead);
	text_add_visible(out, text, len);
	buf_add_char(out, '\n');
}

static void add_remarks(struct buf *out, const char *lead, const struct strv *remarks)
{
	if (remarks->len > 0)
		buf_add_char(out, '\n');
	for (size_t i = 0; i < remarks->len; i++)
		add_comment(out, lead, remarks->items[i], strlen(remarks->items[i]));
}

static void add_outcome(struct buf *out, const struct subject *subject)
{
	auto_buf struct buf text = { 0 };

	profile_print(subject->profile, &text);
	ruleset_describe(subject->profile->rules, &text);
	buf_add_char(out, '\n');
	add_comment(out, "In all, for ", subject->account.name, strlen(subject->account.name));
	for (const char *line = buf_str(&text); *line; line += *line == '\n') {
		size_t len = strcspn(line, "\n");

		add_comment(out, "  ", line, len);
		line += len;
	}
}

static void review_images(const struct subject *subject, struct strv *warnings)
{
	const struct profile *profile = subject->profile;
	auto_strv struct strv images = { 0 };

	if (!profile)
		policy_list_images(subject->policy, &images);
	else if (backend_traits[profile->backend].image_is_on_host)
		strv_add(&images, profile->image);
	for (size_t i = 0; i < images.len; i++)
		if (!streq(images.items[i], HOST_IMAGE) && !store_has(images.items[i]))
			strv_push(
				warnings,
				xasprintf("no image %s has been imported, so no command can run in "
			                  "it; see sbshctl image --help",
			                  images.items[i]));
}

static int check(const char *config, const char *user, struct buf *out, struct error *err)
{
	auto_subject struct subject subject = { 0 };
	auto_strv struct strv notes = { 0 };
	auto_strv struct strv warnings = { 0 };

	TRY(user ? subject_load(&subject, config, user, err)
	         : subject_load_policy(&subject, config, err));
	TRY(policy_review(subject.policy, user ? &subject.account : NULL, &notes, &warnings, err));
	review_images(&subject, &warnings);
	policy_print(subject.policy, out);
	if (user)
		add_outcome(out, &subject);
	add_remarks(out, "note: ", &notes);
	add_remarks(out, "warning: ", &warnings);
	return 0;
}

int ctl_check(int argc, char **argv)
{
	auto_buf struct buf out = { 0 };
	struct subject_flags flags;
	struct error err;
	int result = subject_read_flags(argc, argv, 0, false, &flags, &err);

	if (result == 0 && flags.help)
		buf_add_str(&out, usage);
	else if (result == 0)
		result = check(flags.config, flags.user, &out, &err);
	if (result < 0) {
		say("%s", err.text);
		return STATUS_FAILED;
	}
	fputs(buf_str(&out), stdout);
	return 0;
}
