/* sbshctl image: the images that the namespace backend runs. */
#include "ctl/image/image.h"

#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/image/image_store.h"
#include "ctl/image/stream.h"
#include "policy/file/fault.h"

#define ROW "%-24s %-12.12s %9s  %-16s  %s\n"
#define SEE_HELP "; see sbshctl image --help"

static const char usage[] =
	"usage: sbshctl image import NAME [FILE | - | docker:IMAGE]\n"
	"       sbshctl image build [NAME] [--file DOCKERFILE] [--base IMAGE]\n"
	"       sbshctl image list\n"
	"       sbshctl image remove NAME\n\n"
	"import takes a `docker save` or OCI archive or a root tarball, compressed or not;\n"
	"with NAME alone, Docker's image of that name. build has Docker build an image\n"
	"(by default " DOCKER_IMAGE ", from the shipped Dockerfile) and imports it.\n"
	"Root's images serve every account; other users have a store of their own.\n"
	"Commands that are running keep the image that they started in.\n";

struct arguments {
	const char *name;
	const char *source;
	const char *file;
	const char *base;
	bool help;
};

static int run_import(const struct arguments *arguments, struct error *err)
{
	auto_free char *from_docker = xasprintf(FROM_DOCKER "%s", arguments->name);

	(void)err;
	return image_import(arguments->name, arguments->source ?: from_docker);
}

static int run_build(const struct arguments *arguments, struct error *err)
{
	TRY(image_build(arguments->name, arguments->file, arguments->base, err));
	return run_import(arguments, err);
}

static void print_image(const char *store, char *name)
{
	auto_free char *path = xasprintf("%s/%s/" STORE_FACTS, store, name);
	json_auto_t *facts = json_load_file(path, 0, NULL);
	const char *id = json_string_value(json_object_get(facts, "id")) ?: "";
	time_t imported = (time_t)json_integer_value(json_object_get(facts, "imported"));
	auto_free char *size =
		xasprintf("%.1f MB", json_number_value(json_object_get(facts, "bytes")) / 1e6);
	char date[32] = "";
	struct tm parts;

	for (char *plus = name; (plus = strchr(plus, '+'));)
		*plus = '/';
	if (facts && localtime_r(&imported, &parts))
		strftime(date, sizeof(date), "%F %R", &parts);
	if (text_is_image_name(name))
		printf(ROW, name, text_after(id, DIGEST_PREFIX) ?: "damaged", size, date, store);
}

static int run_list(const struct arguments *arguments, struct error *err)
{
	auto_image_store struct image_store image_store = { NULL, -1 };
	auto_strv struct strv stores = { 0 };

	(void)arguments;
	/* A chance to remove what commands held at the last import. */
	if (image_store_open(false, &image_store, err) == 0)
		image_store_sweep(&image_store, err);
	store_list(&stores);
	printf(ROW, "NAME", "ID", "SIZE", "IMPORTED", "STORE");
	for (size_t i = 0; i < stores.len; i++) {
		auto_strv struct strv names = { 0 };
		int result = dir_list(AT_FDCWD, stores.items[i], &names);

		if (result < 0 && result != -ENOENT)
			return error_set(err, -result, "cannot read %s", stores.items[i]);
		strv_sort_unique(&names);
		for (size_t j = 0; j < names.len; j++)
			print_image(stores.items[i], names.items[j]);
	}
	return 0;
}

static int run_remove(const struct arguments *arguments, struct error *err)
{
	auto_free char *link = store_link_name(arguments->name);
	auto_image_store struct image_store image_store = { NULL, -1 };
	int result = image_store_open(false, &image_store, err);

	if (result == 0 && unlinkat(image_store.fd, link, 0) < 0)
		result = error_set(err, errno, "cannot remove %s/%s", image_store.path, link);
	if (result != -ENOENT)
		return result < 0 ? result : image_store_sweep(&image_store, err);
	if (store_has(arguments->name))
		return error_msg(err, "only root can remove the image %s", arguments->name);
	return error_msg(err, "there is no image %s; see sbshctl image list", arguments->name);
}

static const struct action {
	const char *word;
	int (*run)(const struct arguments *arguments, struct error *err);
	int operands_min;
	int operands_max;
} actions[] = {
	{ "import", run_import, 1, 2 },
	{ "build", run_build, 0, 1 },
	{ "list", run_list, 0, 0 },
	{ "remove", run_remove, 1, 1 },
};

static int read_flags(int argc, char **argv, struct arguments *arguments, struct error *err)
{
	static const struct option options[] = {
		{ "file", required_argument, NULL, 'f' },
		{ "base", required_argument, NULL, 'b' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, ":f:h", options, NULL)) != -1;) {
		if (option == ':' || option == '?')
			return error_msg(err, "%s %s" SEE_HELP, argv[optind - 1],
			                 option == ':' ? "needs a value" : "is not an option");
		arguments->help |= option == 'h';
		if (option != 'h')
			*(option == 'f' ? &arguments->file : &arguments->base) = optarg;
	}
	return 0;
}

static int check_name(const char *name, struct error *err)
{
	auto_free char *link = store_link_name(name);

	if (streq(link, HOST_IMAGE))
		return error_msg(err, HOST_IMAGE " is the built-in image; choose another name");
	if (!text_is_image_name(name) || strlen(link) > NAME_MAX)
		return error_msg(err,
		                 "'%.80s' cannot name an image; write one like " DOCKER_IMAGE
		                 " or python:3-slim",
		                 name);
	return 0;
}

static int act(const struct action *action, struct arguments *arguments, int count, char **operands,
               struct error *err)
{
	if (count < action->operands_min)
		return error_msg(err, "image %s needs a name" SEE_HELP, action->word);
	if (count > action->operands_max)
		return error_msg(err, "unexpected argument '%s'" SEE_HELP,
		                 operands[action->operands_max]);
	if (action->run != run_build && (arguments->file || arguments->base))
		return error_msg(err, "only image build takes --file and --base" SEE_HELP);
	arguments->name = count > 0 ? operands[0] : DOCKER_IMAGE;
	arguments->source = count > 1 ? operands[1] : NULL;
	TRY(check_name(arguments->name, err));
	return action->run(arguments, err);
}

static int run(int argc, char **argv, struct error *err)
{
	struct arguments arguments = { 0 };

	TRY(read_flags(argc, argv, &arguments, err));
	if (arguments.help)
		return fputs(usage, stdout) < 0 ? STATUS_FAILED : 0;
	for (size_t i = 0; i < ARRAY_LEN(actions) && optind < argc; i++)
		if (streq(argv[optind], actions[i].word))
			return act(&actions[i], &arguments, argc - optind - 1, argv + optind + 1,
			           err);
	return error_msg(err, "image needs import, build, list or remove" SEE_HELP);
}

int ctl_image(int argc, char **argv)
{
	struct error err;
	int result = run(argc, argv, &err);

	if (result < 0)
		say("%s", err.text);
	return result < 0 ? STATUS_FAILED : result;
}
