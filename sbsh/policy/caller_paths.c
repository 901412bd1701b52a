#include "policy/caller_paths.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/text.h"

/* The first row that applies counts. */
static const struct {
	const char *usual; /* Relative to the home. */
	const char *variable;
} relocations[] = {
	{ ".asdf", "ASDF_DATA_DIR" },
	{ ".bun", "BUN_INSTALL" },
	{ ".cache/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH" },
	{ ".cache/pip", "PIP_CACHE_DIR" },
	{ ".cache/uv", "UV_CACHE_DIR" },
	{ ".cache", "XDG_CACHE_HOME" },
	{ ".cargo", "CARGO_HOME" },
	{ ".claude", "CLAUDE_CONFIG_DIR" },
	{ ".codex", "CODEX_HOME" },
	{ ".config", "XDG_CONFIG_HOME" },
	{ ".gitconfig", "GIT_CONFIG_GLOBAL" },
	{ ".gradle", "GRADLE_USER_HOME" },
	{ ".local/share/mise", "MISE_DATA_DIR" },
	{ ".local/share/pnpm", "PNPM_HOME" },
	{ ".local/share/uv/python", "UV_PYTHON_INSTALL_DIR" },
	{ ".local/share", "XDG_DATA_HOME" },
	{ ".nvm", "NVM_DIR" },
	{ ".pyenv", "PYENV_ROOT" },
	{ ".rustup", "RUSTUP_HOME" },
	{ ".sdkman", "SDKMAN_DIR" },
	{ "go/pkg/mod", "GOMODCACHE" },
	{ "go", "GOPATH" },
};

const char *caller_variable(const struct profile *profile, const char *name)
{
	const char *value = getenv(name);

	/* A deny of reading outside the workspace has been applied to the usual places only. */
	if (!value || !value[0] || profile->outside_denies.len > 0)
		return NULL;
	return geteuid() == profile->uid || geteuid() == 0 ? value : NULL;
}

bool account_reaches(const struct profile *profile, const char *path)
{
	auto_free char *part = xrealpath(path);
	mode_t needed = S_IROTH;
	struct stat st;

	for (char *slash; part && (slash = strrchr(part, '/')); needed = S_IXOTH, *slash = '\0') {
		if (stat(part, &st) < 0 || (st.st_uid != profile->uid && !(st.st_mode & needed)))
			return false;
		if (streq(part, profile->workspace))
			break;
	}
	return part;
}

/* The home itself, or a directory above it, holds far more than a toolchain. */
static char *named_path(const struct profile *profile, const char *variable)
{
	const char *value = caller_variable(profile, variable);
	auto_free char *path = value && value[0] == '/' ? xrealpath(value) : NULL;
	auto_free char *home = path ? xrealpath(profile->home) : NULL;

	if (!path || strpbrk(path, "*?[\\:") || (home && path_below(home, path)) ||
	    !account_reaches(profile, path))
		return NULL;
	return take_ptr(&path);
}

char *caller_locate(const struct profile *profile, const char *in_home)
{
	for (size_t i = 0; i < ARRAY_LEN(relocations); i++) {
		auto_free char *moved = path_below(in_home, relocations[i].usual)
		                                ? named_path(profile, relocations[i].variable)
		                                : NULL;

		if (moved)
			return xasprintf("%s%s", moved, in_home + strlen(relocations[i].usual));
	}
	return xasprintf("%s/%s", profile->home, in_home);
}

static bool holds(const char *dir, const char *glob)
{
	auto_free char *pattern = xasprintf("%s/%s", dir, glob);
	auto_strv struct strv found = { 0 };

	glob_add(pattern, GLOB_BRACE | GLOB_NOSORT, &found);
	return found.len > 0;
}

char *caller_environment(const struct profile *profile, const char *variable)
{
	auto_free char *dir = named_path(profile, variable);

	return dir && !streq(dir, "/usr") && holds(dir, "{pyvenv.cfg,conda-meta}") ? take_ptr(&dir)
	                                                                           : NULL;
}

char *caller_base_python(const char *environment)
{
	auto_free char *link = xasprintf("%s/bin/python", environment);
	auto_free char *prefix = xrealpath(link);
	char *bin = prefix ? strstr(prefix, "/bin/python") : NULL;

	if (!bin || bin == prefix || path_below(prefix, "/usr"))
		return NULL;
	*bin = '\0';
	return !streq(prefix, environment) && holds(prefix, "lib/python*/os.py") ? take_ptr(&prefix)
	                                                                         : NULL;
}
