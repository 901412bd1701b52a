#include "container/trust.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/glob.h"
#include "container/mount.h"

#define INSIDE_ROOTS "/run/sbsh/ca.pem"
#define INSIDE_JAVA_STORE "/run/sbsh/cacerts"
#define JDK_STORE "/lib/security/cacerts"

/* A variable would name Java's store too, but Java announces that on standard error. */
static const char *const java_stores[] = {
	"/etc/ssl/certs/java/cacerts",    "/etc/pki/ca-trust/extracted/java/cacerts",
	"/usr/lib/jvm/*" JDK_STORE,       "/usr/lib/jvm/*/jre" JDK_STORE,
	"/usr/local/openjdk-*" JDK_STORE, "/opt/java/*" JDK_STORE,
};

void trust_add_variables(struct strv *env)
{
	static const char *const names[] = {
		"SSL_CERT_FILE",      "CURL_CA_BUNDLE",
		"REQUESTS_CA_BUNDLE", "PIP_CERT",
		"GIT_SSL_CAINFO",     "NODE_EXTRA_CA_CERTS",
		"AWS_CA_BUNDLE",      "CARGO_HTTP_CAINFO",
		"DENO_CERT",          "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	};

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		strv_push(env, xasprintf("%s=" INSIDE_ROOTS, names[i]));
}

static int write_store(const char *path, struct bytes store, struct error *err)
{
	int result = make_parents(path + 1);
	auto_close int fd = open(path + 1, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (result == 0)
		result = fd < 0 ? -errno : fd_write_all(fd, store.data, store.len);
	return result < 0 ? error_set(err, -result, "cannot make the container's %s", path) : 0;
}

int trust_lay_out(const struct trust_report *stores, bool is_imported, struct error *err)
{
	TRY(write_store(INSIDE_ROOTS, stores->pem, err));
	TRY(write_store(INSIDE_JAVA_STORE, stores->java, err));
	TRY(write_store(INSIDE_NSS "/cert9.db", stores->nss, err));
	/* An imported image joins later, and fills in around this file. */
	return is_imported ? write_store(SYSTEM_ROOTS, stores->pem, err) : 0;
}

/* A store that is a link leads to one of the system's, which is covered under its own name. */
static int cover(const char *path, const char *store, trust_bind *bind, struct error *err)
{
	struct stat st;

	if (lstat(path, &st) == 0)
		return S_ISREG(st.st_mode) ? bind(store + 1, path, MOUNT_READ_ONLY, err) : 0;
	die_if_short(errno);
	return 0;
}

static int cover_java_stores(const char *pattern, trust_bind *bind, struct error *err)
{
	auto_strv struct strv found = { 0 };

	glob_add(pattern + 1, GLOB_NOSORT, &found);
	for (size_t i = 0; i < found.len; i++)
		TRY(cover(found.items[i], INSIDE_JAVA_STORE, bind, err));
	return 0;
}

static int cover_jdk(const char *home, trust_bind *bind, struct error *err)
{
	/* The usual layout, Java 8's, conda's and Homebrew's. */
	static const char *const layouts[] = { "", "/jre", "/lib/jvm", "/libexec" };

	for (size_t i = 0; i < ARRAY_LEN(layouts); i++) {
		auto_free char *path = xasprintf(".%s%s" JDK_STORE, home, layouts[i]);

		TRY(cover(path, INSIDE_JAVA_STORE, bind, err));
	}

	/* asdf and mise keep several. */
	auto_free char *managed = xasprintf("%s/installs/java/*" JDK_STORE, home);

	return cover_java_stores(managed, bind, err);
}

int trust_cover_stores(const struct profile *profile, trust_bind *bind, struct error *err)
{
	if (faccessat(AT_FDCWD, &SYSTEM_ROOTS[1], F_OK, 0) == 0)
		TRY(bind(&INSIDE_ROOTS[1], &SYSTEM_ROOTS[1], MOUNT_READ_ONLY, err));
	else
		die_if_short(errno);
	for (size_t i = 0; i < ARRAY_LEN(java_stores); i++)
		TRY(cover_java_stores(java_stores[i], bind, err));
	for (size_t i = 0; i < profile->mounts.len; i++)
		TRY(cover_jdk(profile->mounts.items[i], bind, err));
	return 0;
}
