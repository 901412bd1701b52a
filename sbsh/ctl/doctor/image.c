/* The doctor's checks of Docker, and of how long an image has gone without updates. */
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "container/docker/api.h"
#include "container/image/store.h"
#include "ctl/doctor/doctor.h"

#define IMAGE_DAYS_MAX 30
#define SECONDS_A_DAY 86400

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static bool has_security_option(const json_t *info, const char *option)
{
	const json_t *options = json_object_get(info, "SecurityOptions");

	for (size_t i = 0; i < json_array_size(options); i++)
		if (streq(json_string_value(json_array_get(options, i)) ?: "", option))
			return true;
	return false;
}

/* Docker 29 does not start with userns-remap and either feature, or with containerd's driver. */
static void advise_remapping(const json_t *info)
{
	doctor_fix(
		"in /etc/docker/daemon.json set \"userns-remap\": \"default\", \"features\": "
		"{\"containerd-snapshotter\": false, \"containerd-migration\": false}%s; restart "
		"the engine, and build or pull your images again, since it starts with none",
		streq(text_of(info, "Driver"), "overlayfs") ? ", and no \"storage-driver\"" : "");
}

/* Nothing here fails: an account that needs Docker fails its trial command without it. */
void doctor_docker(struct exam *exam)
{
	struct docker_request request = { .method = "GET", .path = "/info" };
	json_auto_t *info = NULL;
	struct error err;
	int result = docker_socket(&request.socket, &err);

	if (result == 0 && access(request.socket, F_OK) < 0) {
		doctor_skip(exam, "no engine runs, and only `backend = docker` needs one");
	} else if (result < 0 || docker_ping(request.socket, &err) < 0 ||
	           docker_call(&request, &info, &err) < 0) {
		doctor_find(exam, GRADE_WARN, "%s", err.text);
		doctor_fix(
			"for `backend = docker`, run Docker 25 or later: systemctl restart docker");
	} else if (has_security_option(info, "name=rootless")) {
		doctor_skip(exam, "the engine is rootless, and would not start with userns-remap");
	} else if (!has_security_option(info, "name=userns")) {
		doctor_find(exam, GRADE_WARN, "the engine does not remap users");
		advise_remapping(info);
	}
	doctor_ok(exam, "engine %s, with userns-remap", text_of(info, "ServerVersion"));
}

/* These three return 0 for a time that is not known. */
static time_t file_time(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 ? st.st_mtime : 0;
}

/* Upgrading a program changes /usr/bin, and upgrading a library changes ld.so.cache. */
static time_t host_time(void)
{
	time_t programs = file_time("/usr/bin");
	time_t libraries = file_time("/etc/ld.so.cache");

	return programs > libraries ? programs : libraries;
}

static time_t docker_time(const char *name)
{
	json_auto_t *image = NULL;
	const char *socket;
	struct tm made = { 0 };
	struct error ignored;

	if (docker_socket(&socket, &ignored) < 0 ||
	    docker_inspect_image(socket, name, &image, &ignored) < 0 ||
	    !strptime(text_of(image, "Created"), "%Y-%m-%dT%H:%M:%S", &made))
		return 0;
	return timegm(&made);
}

static void check_age(struct exam *exam, const char *name, time_t changed, const char *fix)
{
	long days = (time(NULL) - changed) / SECONDS_A_DAY;

	if (changed <= 0) {
		doctor_skip(exam, "the age of %s is not known", name);
	} else if (days > IMAGE_DAYS_MAX) {
		doctor_find(exam, GRADE_WARN, "%s has had no update for %ld days", name, days);
		doctor_fix("%s", fix);
	}
	doctor_ok(exam, "%s was updated %ld days ago", name, days);
}

void doctor_image(struct exam *exam)
{
	const char *name = text_of(exam->start, "image");
	auto_free char *link = store_link_name(name);
	auto_free char *imported = xasprintf(SYSTEM_STORE "/%s", link);

	if (!exam->start)
		doctor_skip(exam, "there is no record to read its name from");
	else if (streq(text_of(exam->start, "backend"), "docker"))
		check_age(exam, name, docker_time(name), "build or pull it again");
	else if (streq(name, "host"))
		check_age(exam, name, host_time(), "apt-get update && apt-get upgrade");
	else
		check_age(exam, name, file_time(imported), "build and import it again");
}
