#include "verdict/options.h"

#include "base/text.h"

/* How many arguments a listed option takes up, itself included; 0 if it is not one. */
static size_t option_width(const struct entry *tool, const char *argument)
{
	for (const struct text_list *option = tool->options; option; option = option->next)
		if (streq(argument, option->text))
			return 1;
	for (const struct text_list *option = tool->value_options; option; option = option->next) {
		const char *rest = text_after(argument, option->text);

		if (rest && !*rest)
			return 2;
		if (rest && (*rest == '=' || strlen(option->text) == 2))
			return 1;
	}
	return 0;
}

static bool looks_like_option(const char *argument)
{
	return argument[0] == '-' || argument[0] == '+'; /* As in cargo +nightly. */
}

void options_read(const struct entry *tool, const struct arguments *arguments,
                  struct options_view *ret_view)
{
	size_t count = arguments->count;
	size_t known = count - (arguments->extent == EXTENT_MORE_TEXT);
	auto_free size_t *offsets = xcalloc(count + 1, sizeof(*offsets));
	size_t *starts = xcalloc(count + 1, sizeof(*starts));
	struct subject subject = { .extent = arguments->extent,
		                   .starts = starts,
		                   .start_count = 1 };
	size_t at = 0;

	for (size_t i = 0; i < count; i++) {
		buf_add_char(&subject.text, '\0');
		buf_add_str(&subject.text, arguments->items[i]);
		offsets[i + 1] = subject.text.len;
	}
	for (size_t width;
	     tool && at < known && (width = option_width(tool, arguments->items[at]));) {
		at += width;
		if (at <= known)
			starts[subject.start_count++] = offsets[at];
	}
	*ret_view = (struct options_view){ .for_allow = subject };
	if (at + 1 < known)
		ret_view->second = arguments->items[at + 1];
	else if (arguments->extent == EXTENT_WHOLE)
		ret_view->second = "";
	if (at < known)
		ret_view->subcommand = arguments->items[at];
	else if (tool && arguments->extent != EXTENT_WHOLE)
		ret_view->is_lost = at > known || at == count || arguments->items[at][0] == '-';
	/* How many values an unlisted option takes is anyone's guess. */
	if (at < known && looks_like_option(arguments->items[at]))
		while (++at < count)
			starts[subject.start_count++] = offsets[at];
	ret_view->for_deny = subject;
}

void options_view_free(struct options_view *view)
{
	buf_free(&view->for_allow.text);
	free((void *)view->for_allow.starts);
}
