#include "container/hide/credentials.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define HEAD_BYTES (16UL * 1024)
/* For a key that follows a long chain of certificates. */
#define PEM_BYTES_MAX (1024UL * 1024)
#define PEM_BEGIN "-----BEGIN "
#define WORD_BYTES_MAX 16

/* A space stands on each side of each word. */
static const char source_extensions[] =
	" c h o a so d cc cpp hpp rs go py pyc pyi rb js mjs cjs jsx ts mts tsx map java class kt "
	"cs php swift vue html css md rst png jpg jpeg gif svg pdf pub ";
static const char template_words[] = " example sample template tmpl tpl dist defaults schema ";
static const char key_extensions[] = " pem crt cer cert der p8 pk8 asc gpg pgp ovpn ";
static const char neutral_extensions[] =
	" txt json yml yaml toml ini conf cfg config jwk com org net io dev local prod ";
static const char backup_extensions[] = " bak backup old orig save tmp ";
static const char *const key_words[] = { "key",   "secret",  "cred", "priv", "rsa",
	                                 "ecdsa", "ed25519", "ssh",  ".pem" };

struct name_rule {
	const char *glob; /* In lower case. */
	size_t len;
	const char *parent; /* The name of the directory, if that matters. */
	enum credential_name kind;
};

#define RULE(parent, glob, kind) \
	{ \
		glob, sizeof(glob) - 1, parent, kind \
	}
#define ALWAYS(glob) RULE(NULL, glob, NAME_CREDENTIAL)
#define WITHIN(parent, glob) RULE(parent, glob, NAME_CREDENTIAL)
#define ENV_LIKE(glob) RULE(NULL, glob, NAME_ENV_LIKE)
#define SETTINGS(glob) RULE(NULL, glob, NAME_SETTINGS)

/* clang-format off */
static const struct name_rule file_rules[] = {
	/* Env files. */
	ALWAYS(".env[!a-z]*"), ALWAYS(".envrc*"), ALWAYS(".envs"), ALWAYS(".envvars"),
	ALWAYS(".envfile"), ALWAYS(".envlocal"), ALWAYS(".envdev*"), ALWAYS(".envprod*"),
	ALWAYS(".envstag*"), ALWAYS(".envtest"), ALWAYS(".environment"),
	ALWAYS("*.env"), ALWAYS("#.env*"), ALWAYS(".flaskenv"),
	ALWAYS(".dev.vars*"), ALWAYS(".renviron"), ALWAYS(".secrets*"), ALWAYS("env.local"),
	ALWAYS("env.dev*"), ALWAYS("env.prod*"), ALWAYS("env.stag*"), ALWAYS("env.test"),
	ALWAYS("env.secret*"), ALWAYS("*.envrc"), ALWAYS("*.dotenv"), ALWAYS("_env"),
	ALWAYS(".secret"),
	ALWAYS("secrets.json"),
	ALWAYS("secrets.toml"), ALWAYS("secrets.y*ml"), SETTINGS("local.settings.json"),
	/* Registries. */
	ALWAYS(".npmrc"), ALWAYS(".pypirc"), ALWAYS(".netrc"), ALWAYS("_netrc"),
	ALWAYS(".git-credentials"), ALWAYS(".dockercfg"), ALWAYS(".dockerconfigjson"),
	WITHIN(".docker", "config.json"), WITHIN(".m2", "settings*.xml"),
	RULE(".bundle", "config", NAME_SETTINGS), SETTINGS(".yarnrc*"), SETTINGS("auth.json"),
	SETTINGS("auth.toml"), SETTINGS("pip.conf"), SETTINGS("nuget.config"),
	SETTINGS("gradle.properties"), SETTINGS("settings.xml"), SETTINGS("bunfig.toml"),
	SETTINGS("key*.properties"), SETTINGS("local.properties"), SETTINGS(".condarc"),
	SETTINGS(".gemrc"), ALWAYS(".authinfo"),
	/* Clouds and databases. */
	ALWAYS("credentials"), ALWAYS("*credentials.json"), ALWAYS("credentials.toml"),
	ALWAYS("credentials.tfrc.json"), ALWAYS("client_secret*.json"), ALWAYS("*accesskeys.csv"),
	ALWAYS("service[_-]account*.json"), ALWAYS("kubeconfig*"), ALWAYS("*.kubeconfig"),
	ALWAYS(".s3cfg"), ALWAYS(".boto"), ALWAYS(".vault[_-]*"), ALWAYS(".terraformrc"),
	ALWAYS("*.tfstate"), ALWAYS("*.tfstate.backup"), SETTINGS("*.tfvars"), ALWAYS("rclone.conf"),
	ALWAYS(".sentryclirc"), ALWAYS(".databrickscfg"), ALWAYS(".pgpass"), ALWAYS(".my.cnf"),
	ALWAYS(".htpasswd"), ALWAYS(".*sh_history"), WITHIN("gh", "hosts.yml"),
	SETTINGS("*.tfvars.json"), ALWAYS("*credentials.csv"), SETTINGS("credentials.y*ml"),
	ALWAYS("*.publishsettings"), ALWAYS("kaggle.json"), ALWAYS(".mylogin.cnf"),
	ALWAYS("pgpass.conf"), ALWAYS(".token"), SETTINGS("token.json"),
	/* Keys. */
	ALWAYS("id_[rd]sa*"), ALWAYS("id_ecdsa*"), ALWAYS("id_ed25519*"), ALWAYS("*.p12"),
	ALWAYS("*.pfx"), ALWAYS("*.jks"), ALWAYS("*.keystore"), ALWAYS("*.ppk"), ALWAYS("*.kdbx"),
	ALWAYS("*.keytab"), RULE(NULL, "*.key", NAME_KEY),
	/* Last, since the first rule that matches counts. */
	ENV_LIKE("env"), ENV_LIKE("env[._-]*"), ENV_LIKE("*[_-]env"), ENV_LIKE("*[_-]env.sh"),
	ENV_LIKE("dotenv"),
};

static const struct name_rule dir_rules[] = {
	ALWAYS(".env"), ALWAYS(".env.*"), ALWAYS(".envs"), ALWAYS(".secrets"), ALWAYS(".ssh"),
	ALWAYS(".gnupg"), ALWAYS(".aws"), ALWAYS(".azure"), ALWAYS(".kube"), ALWAYS(".gcloud"),
	ALWAYS(".oci"), ALWAYS(".password-store"), WITHIN(".config", "gcloud"),
};

static const struct name_rule dependency_rules[] = {
	ALWAYS("node_modules"), ALWAYS("bower_components"), ALWAYS(".pnpm-store"),
	ALWAYS("site-packages"), ALWAYS("dist-packages"), ALWAYS("__pycache__"),
	WITHIN("pkg", "mod"), WITHIN("vendor", "bundle"), WITHIN(".yarn", "cache"),
	WITHIN(".yarn", "unplugged"), WITHIN(".terraform", "providers"),
};
/* clang-format on */

/* A name in lower case, without the ending of a backup. */
struct name {
	char text[NAME_MAX + 1];
	size_t len;
};

static bool lists(const char *words, const char *word, size_t len)
{
	char spaced[WORD_BYTES_MAX + 3] = " ";

	if (len == 0 || len > WORD_BYTES_MAX)
		return false;
	memcpy(spaced + 1, word, len);
	spaced[len + 1] = ' ';
	return strstr(words, spaced);
}

static void name_set(struct name *name, const char *text)
{
	size_t len = 0;

	for (; *text && len < NAME_MAX; text++)
		name->text[len++] = (char)tolower((unsigned char)*text);
	while (len > 1 && name->text[len - 1] == '~')
		len--;

	const char *dot = memrchr(name->text, '.', len);

	if (dot && dot > name->text &&
	    lists(backup_extensions, dot + 1, (size_t)(name->text + len - dot - 1)))
		len = (size_t)(dot - name->text);
	name->text[name->len = len] = '\0';
}

/* Every name of a tree comes here, so one character decides for most rules. */
static enum credential_name look_up(const struct name_rule *rules, size_t count, const char *dir,
                                    const struct name *name)
{
	char first = name->text[0];
	char last = name->text[name->len ? name->len - 1 : 0];

	FOR_EACH(rule, rules, count)
		if ((*rule->glob == '*' ? rule->glob[rule->len - 1] == last
		                        : *rule->glob == first) &&
		    fnmatch(rule->glob, name->text, 0) == 0 &&
		    (!rule->parent || streq(path_name(dir), rule->parent)))
			return rule->kind;
	return NAME_HARMLESS;
}

/* By its last word, or the one before "env": in .env.example.com the word is a host's. */
static bool is_template(const struct name *name)
{
	size_t end = name->len;

	if (end > strlen(".env") && streq(name->text + end - strlen(".env"), ".env"))
		end -= strlen(".env");

	size_t start = end;

	while (start > 0 && islower((unsigned char)name->text[start - 1]))
		start--;
	return lists(template_words, name->text + start, end - start);
}

bool credential_is_template(const char *file_name)
{
	struct name name;

	name_set(&name, file_name);
	return is_template(&name);
}

static enum credential_name guess(const struct name *name, const char *extension)
{
	size_t len = strlen(extension);

	if (strstr(name->text, ".env."))
		return NAME_CREDENTIAL;
	if (lists(key_extensions, extension, len))
		return NAME_KEY_LIKE;
	for (size_t i = 0; i < ARRAY_LEN(key_words); i++)
		if (strstr(name->text, key_words[i]))
			return NAME_KEY_LIKE;
	/* Without an extension, or with a date or a serial number in its place. */
	if (!isalpha((unsigned char)*extension) || lists(neutral_extensions, extension, len))
		return NAME_NEUTRAL;
	return NAME_HARMLESS;
}

enum credential_name credential_file_name(const char *dir, const char *file_name)
{
	struct name name;

	name_set(&name, file_name);

	const char *dot = strrchr(name.text, '.');
	const char *extension = dot && dot > name.text ? dot + 1 : "";

	/* Of .env.py or .env.a, the extension may as well name an environment. */
	if (lists(source_extensions, extension, strlen(extension)) &&
	    !text_after(name.text, ".env."))
		return NAME_HARMLESS;

	enum credential_name kind =
		look_up(file_rules, ARRAY_LEN(file_rules), dir, &name) ?: guess(&name, extension);

	/* A list of trusted certificates has the format of a store of keys. */
	if (kind == NAME_HARMLESS || is_template(&name) || text_after(name.text, "truststore."))
		return NAME_HARMLESS;
	return kind;
}

bool credential_is_dir_name(const char *dir, const char *file_name)
{
	struct name name;

	name_set(&name, file_name);
	return look_up(dir_rules, ARRAY_LEN(dir_rules), dir, &name) && !is_template(&name);
}

bool credential_is_dependency_dir(const char *dir, const char *file_name)
{
	struct name name;

	name_set(&name, file_name);
	return look_up(dependency_rules, ARRAY_LEN(dependency_rules), dir, &name);
}

static const char *find(struct bytes content, const char *text)
{
	return memmem(content.data, content.len, text, strlen(text));
}

static int read_more(int fd, size_t len, struct buf *content)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(fd, buf_reserve(content, len), len));

	if (got < 0)
		return -errno;
	buf_resize(content, content->len + (size_t)got);
	return 0;
}

int credential_read(int dir_fd, const char *name, struct buf *content)
{
	auto_close int fd =
		openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	int result = fd < 0 ? -errno : read_more(fd, HEAD_BYTES, content);

	if (result == 0 && content->len == HEAD_BYTES && find(buf_bytes(content), PEM_BEGIN))
		return read_more(fd, PEM_BYTES_MAX, content);
	return result;
}

/* Whether a body follows a PEM header, on its own line or within a string. Prose has none. */
static bool has_body(const char *at, const char *end)
{
	const char *start = at;

	while (at < end && (isspace((unsigned char)*at) ||
	                    (*at == '\\' && at + 1 < end && (at[1] == 'n' || at[1] == 'r'))))
		at += 1 + (*at == '\\');
	return at < end && isalnum((unsigned char)*at) && (*start != ' ' || *at == 'M');
}

static bool has_pem_key(struct bytes content, const char *header_end)
{
	const char *end = content.data + content.len;

	for (const char *at; (at = find(content, header_end));) {
		at += strlen(header_end);
		if (has_body(at, end))
			return true;
		content = (struct bytes){ at, (size_t)(end - at) };
	}
	return false;
}

/* A SEQUENCE that fills the file and starts with a version, as PKCS #1, #8, #12 and SEC 1 have. */
static bool is_der_key(struct bytes content)
{
	const unsigned char *der = (const unsigned char *)content.data;

	if (content.len < 32 || der[0] != 0x30 || der[1] > 0x82)
		return false;

	size_t header = der[1] < 0x80 ? 2 : 2 + (size_t)(der[1] - 0x80);
	size_t len = header == 4 ? (size_t)der[2] << 8 | der[3] : der[header - 1];

	return header + len == content.len && der[header] == 2 && der[header + 1] == 1 &&
	       der[header + 2] <= 3;
}

static bool starts_with(struct bytes content, const char *text)
{
	return content.len >= strlen(text) && memcmp(content.data, text, strlen(text)) == 0;
}

static bool has_private_key(struct bytes content)
{
	if (find(content, "PRIVATE KEY") && (has_pem_key(content, "PRIVATE KEY-----") ||
	                                     has_pem_key(content, "PRIVATE KEY BLOCK-----") ||
	                                     has_pem_key(content, "PRIVATE KEY ----")))
		return true;
	/* age, PuTTY, Kubernetes, WireGuard and a JSON Web Key. */
	return find(content, "AGE-SECRET-KEY-1") || starts_with(content, "PuTTY-User-Key-File-") ||
	       find(content, "client-key-data: LS0t") ||
	       (find(content, "[Interface]") && find(content, "\nPrivateKey")) ||
	       (find(content, "\"kty\"") && find(content, "\"d\"")) || is_der_key(content);
}

/* A URL of the form scheme://user:password@host. */
static bool has_url_login(const char *text)
{
	while ((text = strstr(text, "://"))) {
		text += strlen("://");
		if (text[strcspn(text, "@/ \t\r\n\"'")] == '@')
			return true;
	}
	return false;
}

static bool mentions_login(struct bytes content)
{
	/* The last three are for Bundler, which names a login by its host. */
	static const char *const words[] = { "password", "token",  "secret",     "auth",
		                             "apikey",   "_key",   "http-basic", "accountkey",
		                             "__com:",   "__org:", "__io:" };
	auto_free char *text = xstrndup(content.data, content.len);

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		if (strcasestr(text, words[i]))
			return true;
	/* UTF-16 cannot be judged. */
	return has_url_login(text) || strlen(text) < content.len;
}

static bool sets_login_variable(struct bytes content)
{
	static const char *const endings[] = { "PASSWORD", "TOKEN", "SECRET", "_KEY" };
	auto_free char *text = xstrndup(content.data, content.len);

	if (text_after(text, "#!") || strlen(text) < content.len)
		return false;
	for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
		for (const char *at = text; (at = strstr(at, endings[i]));) {
			at += strlen(endings[i]);
			at += strspn(at, " \"");
			if ((*at == '=' || *at == ':') &&
			    isalnum((unsigned char)at[1 + strspn(at + 1, " \"'/+_")]))
				return true;
		}
	}
	return has_url_login(text);
}

bool credential_judge(enum credential_name kind, struct bytes content)
{
	if (kind == NAME_HARMLESS)
		return false;
	if (kind == NAME_CREDENTIAL || has_private_key(content))
		return true;
	if (kind == NAME_ENV_LIKE)
		return sets_login_variable(content);
	if (kind == NAME_KEY)
		return !find(content, "PUBLIC KEY") && !find(content, PEM_BEGIN "CERTIFICATE");
	return kind == NAME_SETTINGS && mentions_login(content);
}
