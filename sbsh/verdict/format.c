#include "verdict/format.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "verdict/path_trust.h"

#define SHEBANG_BYTES 256 /* The kernel's BINPRM_BUF_SIZE. */
#define BLANKS " \t"
#define SEGMENTS_MAX 64
#define DYNAMIC_TAGS_MAX 128

bool format_read_shebang(int fd, struct strv *words)
{
	auto_close int file = path_reopen(fd);
	char line[SHEBANG_BYTES] = "";

	if (file < 0 || pread(file, line, sizeof(line) - 1, 0) < 2 || !text_after(line, "#!"))
		return false;

	size_t end = strcspn(line, "\n");

	while (strchr(BLANKS, line[end - 1]))
		end--;
	line[end] = '\0';

	const char *name = line + 2 + strspn(line + 2, BLANKS);
	size_t len = strcspn(name, BLANKS);

	if (len == 0)
		return false;
	strv_push(words, xstrndup(name, len));
	if (name[len])
		strv_add(words, name + len + strspn(name + len, BLANKS));
	return true;
}

bool format_env_command(const struct strv *shebang, struct strv *command)
{
	if (shebang->len != 2 || !streq(path_name(shebang->items[0]), "env"))
		return false;

	const char *split = text_after(shebang->items[1], "-S");

	if (split && strpbrk(split, "'\"\\$#"))
		return false;

	auto_free char *text = xstrdup(split ? split : shebang->items[1]);
	char *rest = text;

	for (const char *word; (word = strsep(&rest, split ? BLANKS : ""));)
		if (*word && (command->len > 0 || !strchr(word, '=')))
			strv_add(command, word);
	return command->len > 0 && command->items[0][0] != '-';
}

/* A static PIE has no interpreter either, but is marked as a program and has no library name. */
static bool is_library(int file, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn tags[DYNAMIC_TAGS_MAX];
	ssize_t len = pread(file, tags, sizeof(tags), (off_t)dynamic->p_offset);
	bool is_program = false;

	for (ssize_t i = 0; i < len / (ssize_t)sizeof(*tags) && tags[i].d_tag != DT_NULL; i++) {
		if (tags[i].d_tag == DT_SONAME)
			return true;
		is_program |= tags[i].d_tag == DT_DEBUG ||
		              (tags[i].d_tag == DT_FLAGS_1 && (tags[i].d_un.d_val & DF_1_PIE));
	}
	return !is_program;
}

/* Of a 32-bit file only the name counts: the filter on system calls ends such a program anyway. */
static bool runs_as_library(int file)
{
	Elf64_Ehdr header;
	Elf64_Phdr segments[SEGMENTS_MAX];
	const Elf64_Phdr *dynamic = NULL;

	if (pread(file, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN)
		return false;

	ssize_t len = pread(file, segments, sizeof(segments), (off_t)header.e_phoff);

	for (ssize_t i = 0; i < len / (ssize_t)sizeof(*segments) && i < header.e_phnum; i++) {
		if (segments[i].p_type == PT_INTERP)
			return false;
		if (segments[i].p_type == PT_DYNAMIC)
			dynamic = &segments[i];
	}
	return dynamic && is_library(file, dynamic);
}

static const char loader[] = "the dynamic loader is never run directly; run the program itself";

bool format_only_asks_loader(const char *objection, const struct strv *argv)
{
	return objection == loader && argv->len == 2 && streq(argv->items[1], "--version");
}

const char *format_objection(int fd, const char *path)
{
	const char *name = path_name(path);

	if (text_after(path, "/memfd:"))
		return "a program in a memfd is never run";
	if ((text_after(name, "ld-") && strstr(name, ".so")) || text_after(name, "ld.so"))
		return loader;

	bool is_readable = !(fcntl(fd, F_GETFL) & O_PATH);
	auto_close int reopened = is_readable ? -1 : path_reopen(fd);
	int file = is_readable ? fd : reopened;

	if (file < 0)
		return "the program's file cannot be read, so there is no telling what it is";
	return runs_as_library(file) ? loader : NULL;
}
