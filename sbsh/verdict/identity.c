#include "verdict/identity.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/text.h"
#include "verdict/format.h"
#include "verdict/index/index.h"
#include "verdict/line/words.h"
#include "verdict/resolve.h"
#include "verdict/rule_scope.h"

static struct file_id file_of(const struct identity *identity)
{
	return file_id_of(identity->program->file);
}

static bool has_name(const struct identity *identity, const char *text)
{
	for (const struct name *name = identity->names; name; name = name->next)
		if (streq(name->text, text))
			return true;
	return false;
}

static struct name *add_name(struct identity *identity, const char *text, bool is_vouched)
{
	struct name **end = &identity->names;

	while (*end)
		end = &(*end)->next;
	*end = arena_alloc(&identity->arena, sizeof(**end));
	**end = (struct name){
		.text = arena_strdup(&identity->arena, text),
		.entry = table_find(identity->rules, text),
		.is_vouched = is_vouched,
		.arguments = identity->program->arguments,
	};
	return *end;
}

static void try_entry(struct identity *identity, const struct entry *entry)
{
	bool found = false;
	bool is_vouched = false;

	for (struct file_list *file = entry->files; file; file = file->next) {
		if (file_id_equal(file->id, file_of(identity))) {
			found = true;
			is_vouched |= resolve_vouch(identity->rules, file);
		}
	}
	if (found && !has_name(identity, entry->key))
		add_name(identity, entry->key, is_vouched);
}

static int try_name(struct identity *identity, const char *text, struct error *err)
{
	struct entry *entry = table_find(identity->rules, text);

	if (has_name(identity, text))
		return 0;
	if (!entry) {
		if (resolve_name_is(identity->rules, text, file_of(identity)))
			add_name(identity, text, true);
		return 0;
	}

	int result = resolve_entry(identity->rules, entry, err);

	if (result == 0)
		try_entry(identity, entry);
	return result;
}

static bool path_has_rules(const struct ruleset *rules, const char *path)
{
	return table_find(rules, path) || rules->longest_glob_key > 0;
}

/* The policy may name the workspace through a link. */
static void spell_as_policy(const struct ruleset *rules, struct buf *path)
{
	const char *below =
		rules->real_workspace ? path_below(path->data, rules->real_workspace) : NULL;
	struct buf spelled = { 0 };

	if (!below)
		return;
	words_add_path(&spelled, rules->options.workspace, below);
	buf_free(path);
	*path = spelled;
}

/* Whether the path is vouched for is left until a rule needs to know. */
static void try_path(struct identity *identity, const char *dir, const char *path)
{
	auto_buf struct buf full = { 0 };
	struct stat st;

	words_add_path(&full, dir, path);
	spell_as_policy(identity->rules, &full);
	/* A wildcard must not match its way out of a directory. */
	if (strstr(full.data, "/../") || !path_has_rules(identity->rules, full.data) ||
	    has_name(identity, full.data))
		return;
	if (stat(full.data, &st) == 0 && file_id_equal(file_id_of(&st), file_of(identity)))
		add_name(identity, full.data, false);
}

/* A wildcard in node_modules/.bin names the link, not the file behind it. */
static void try_asked_path(struct identity *identity)
{
	const struct program *program = identity->program;
	const char *last = path_name(program->asked);

	if (program->asked[0] == '/')
		try_path(identity, "/", program->asked);
	if (program->asked[0] == '/' && streq(program->asked, program->path))
		return;

	auto_free char *dir = xasprintf("%.*s.", (int)(last - program->asked), program->asked);
	auto_close int fd = openat(program->cwd_fd, dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_free char *canonical = fd < 0 ? NULL : path_of_fd(fd);

	if (canonical)
		try_path(identity, canonical, last);
}

bool identity_vouch(struct identity *identity, struct name *name)
{
	if (name->is_vouched || name->text[0] != '/')
		return name->is_vouched;

	auto_close int fd = path_open_listed(identity->rules, name->text);
	struct stat st;

	name->is_vouched =
		fd >= 0 && fstat(fd, &st) == 0 && file_id_equal(file_id_of(&st), file_of(identity));
	return name->is_vouched;
}

/* The part of an argument that could pick a program of a multi-call binary. */
static const char *applet_in(const char *argument)
{
	const char *equals = argument[0] == '-' ? strchr(argument, '=') : NULL;

	return path_name(equals ? equals + 1 : argument);
}

static bool is_other_name(const struct identity *identity, const char *text)
{
	return resolve_name_is(identity->rules, text, file_of(identity));
}

/* Any file with several names may be a multi-call binary that no [tool] describes. */
static void weigh_unmarked(const struct identity *identity, struct name *name)
{
	const struct program *program = identity->program;
	const char *own = path_name(program->path);
	const char *listed = path_name(name->text);
	const char *called = identity->called;

	name->takes_deny = true;
	if (streq(called, listed) || words_is_version_of(called, listed) ||
	    words_is_version_of(listed, called))
		name->takes_allow = true;
	else if (streq(listed, own))
		name->takes_allow =
			program->file->st_nlink == 1 || !is_other_name(identity, called);
	else if (streq(called, own) && strstr(own, listed)) /* As mawk is to awk. */
		name->takes_allow =
			program->arguments.count == 0 ||
			!is_other_name(identity, applet_in(program->arguments.items[0]));
	name->takes_tool = name->takes_allow || (!streq(listed, own) && strstr(own, listed));
}

static void prepend_argument(struct identity *identity, struct name *name, const char *word)
{
	size_t count = name->arguments.count;
	const char **items = arena_alloc(&identity->arena, (count + 1) * sizeof(*items));

	items[0] = word;
	for (size_t i = 0; i < count; i++)
		items[i + 1] = name->arguments.items[i];
	name->arguments.items = items;
	name->arguments.count++;
}

/* WORD, if text is NAME-WORD and the tool takes that for a subcommand. */
static const char *subcommand_in(const struct entry *tool, const char *text)
{
	const char *rest = text_after(text, path_name(tool->key));

	return tool->multicall == MULTICALL_SUBCOMMANDS && rest && *rest == '-' ? rest + 1 : NULL;
}

/* Lets a deny on rm see `busybox rm`, and one on git-push see `git push`. */
static bool shift_to_applet(struct name *name, const char *applet)
{
	struct arguments *arguments = &name->arguments;

	for (size_t i = 0; i + (arguments->extent == EXTENT_MORE_TEXT) < arguments->count; i++) {
		if (streq(applet_in(arguments->items[i]), applet)) {
			arguments->items += i + 1;
			arguments->count -= i + 1;
			return true;
		}
	}
	return false;
}

/* As uu-rm and uu_rm are to rm. */
static bool has_prefix_on(const char *called, const char *listed)
{
	const char *joint = strpbrk(called, "-_");

	return joint && streq(joint + 1, listed);
}

static void weigh_marked(struct identity *identity, struct name *name, const struct entry *tool)
{
	const char *own = path_name(tool->key);
	const char *listed = path_name(name->text);
	const char *subcommand = subcommand_in(tool, identity->called);
	const char *applet = subcommand_in(tool, listed);

	if (streq(identity->called, listed) || (subcommand && streq(listed, own))) {
		if (subcommand && streq(listed, own))
			prepend_argument(identity, name, subcommand);
		name->takes_allow = name->takes_deny = name->takes_tool = true;
	} else if (streq(identity->called, own)) {
		name->takes_deny = shift_to_applet(name, applet ? applet : listed);
	} else if (!subcommand && (!is_other_name(identity, identity->called) ||
	                           has_prefix_on(identity->called, listed))) {
		/* A file may do anything under a name that it is not installed as. */
		if (!streq(listed, own))
			shift_to_applet(name, applet ? applet : listed);
		name->takes_deny = true;
	}
}

static const struct entry *multicall_mark(const struct identity *identity)
{
	for (const struct name *name = identity->names; name; name = name->next)
		if (name->entry && name->entry->multicall && !name->is_namesake)
			return name->entry;
	return NULL;
}

static void weigh_names(struct identity *identity)
{
	const struct entry *tool = multicall_mark(identity);

	const struct arguments *arguments = &identity->program->arguments;

	identity->multicall = tool ? tool->multicall : MULTICALL_NO;
	/* The program answers to these names even if no link has them. */
	if (tool && !has_name(identity, identity->called))
		add_name(identity, identity->called, false);
	if (tool && tool->multicall != MULTICALL_SUBCOMMANDS && arguments->count > 0 &&
	    !has_name(identity, applet_in(arguments->items[0])))
		add_name(identity, applet_in(arguments->items[0]), false);
	for (struct name *name = identity->names; name; name = name->next) {
		name->arguments = *arguments;
		if (name->is_namesake && !tool)
			name->takes_deny = true;
		else if (tool)
			weigh_marked(identity, name, tool);
		else
			weigh_unmarked(identity, name);
	}
}

int identity_widen(struct identity *identity, enum rule_scope rule_scope, struct error *err)
{
	if (!identity->program->file)
		return 0;

	TRY(rule_scope_resolve(identity->rules, rule_scope, err));
	for (struct entry_list *item = identity->rules->rule_scopes[rule_scope]; item;
	     item = item->next)
		try_entry(identity, item->entry);
	weigh_names(identity);
	return 0;
}

static void name_by_word(struct identity *identity)
{
	const char *word = identity->program->asked;
	auto_buf struct buf path = { 0 };

	if (strchr(word, '/'))
		words_add_path(&path, identity->rules->options.workspace, word);

	struct name *name = add_name(identity, path.data ? path.data : word, true);

	name->takes_allow = name->takes_deny = name->takes_tool = true;
}

/*
 * A deny also holds for a file that only has the name, as a virtual environment's pip does. A
 * wildcard holds within directories of programs, so that pip* leaves ./pipeline alone.
 */
static void try_namesake(struct identity *identity, const char *path)
{
	const char *text = path_name(path);
	const struct entry *entry = table_find(identity->rules, text);
	bool is_in_bin = text - path >= 4 && text_after(text - 4, "bin/");
	bool may_be_denied = (entry && entry->rules[KIND_DENY]) ||
	                     (is_in_bin && index_of(identity->rules)->denies_on_path);

	if (may_be_denied && !has_name(identity, text))
		add_name(identity, text, false)->is_namesake = true;
}

/*
 * A distribution may put a script on the PATH that finds the real program among its libraries, as
 * Debian does for psql. That program goes by the script's name, and under the same rules.
 */
static void try_wrapped(struct identity *identity)
{
	const char *path = identity->program->path;
	const char *text = path_name(path);
	auto_strv struct strv shebang = { 0 };
	auto_free char *wrapper = NULL;
	struct stat st;

	if (!(path_below(path, "/usr/lib") || path_below(path, "/usr/lib64") ||
	      path_below(path, "/usr/libexec") || path_below(path, "/usr/share")) ||
	    !table_find(identity->rules, text) || has_name(identity, text) ||
	    resolve_name(identity->rules, text, &st, &wrapper) < 0)
		return;

	auto_close int wrapper_fd = path_open_fixed(identity->rules, AT_FDCWD, wrapper);
	auto_close int fd = path_open_fixed(identity->rules, AT_FDCWD, path);

	if (wrapper_fd >= 0 && format_read_shebang(wrapper_fd, &shebang) && fd >= 0 &&
	    fstat(fd, &st) == 0 && file_id_equal(file_id_of(&st), file_of(identity)))
		add_name(identity, text, true);
}

int identity_find(struct ruleset *rules, const struct program *program,
                  struct identity *ret_identity, struct error *err)
{
	const char *called = path_name(program->called);

	*ret_identity = (struct identity){ .rules = rules, .program = program };
	ret_identity->called = called + (called[0] == '-');
	if (!program->file) {
		name_by_word(ret_identity);
		return 0;
	}

	const char *spelled[] = { ret_identity->called, path_name(program->asked),
		                  path_name(program->path) };
	int result = rule_scope_resolve(rules, SCOPE_GUARDS, err);

	for (size_t i = 0; i < ARRAY_LEN(spelled) && result == 0; i++)
		result = try_name(ret_identity, spelled[i], err);
	TRY(result);
	try_wrapped(ret_identity);
	if (!program->is_interpreter)
		try_namesake(ret_identity, program->asked);
	try_namesake(ret_identity, program->path);
	try_path(ret_identity, "/", program->path);
	try_asked_path(ret_identity);
	result = identity_widen(ret_identity, SCOPE_GUARDS, err);
	/* Reached through a link, as cc is, it may be a tool that is described under a third name.
	 */
	if (result == 0 && !streq(spelled[1], spelled[2]))
		result = identity_widen(ret_identity, SCOPE_TOOLS, err);
	return result;
}

const char *identity_path_called(const struct identity *identity)
{
	const struct program *program = identity->program;
	const char *path = program->asked;
	const char *name = path_name(path);

	if (!program->file || program->is_interpreter || identity->multicall > MULTICALL_NAMES)
		return NULL;
	/* fexecve() and /proc/self/exe give no name, but a hard link has one of its own. */
	if (streq(name, "exe") || !name[strspn(name, "0123456789")]) {
		if (program->file->st_nlink == 1)
			return NULL;
		path = program->path;
	}
	return streq(path_name(path), identity->called) ? NULL : path;
}

void identity_free(struct identity *identity)
{
	arena_free(&identity->arena);
}
