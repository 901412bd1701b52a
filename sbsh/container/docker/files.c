#include "container/docker/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/glob.h"
#include "container/image/image.h"
#include "container/network.h"

int docker_files_make(const struct container_spec *spec, struct strv *paths, struct error *err)
{
	auto_strv struct strv found = { 0 };

	if (mkdir(DOCKER_FILES, 0755) < 0 || chdir(DOCKER_FILES) < 0 || mkdir("etc", 0755) < 0)
		return error_set(err, errno, "cannot make the container's files");
	TRY(image_furnish(spec, err));
	TRY(network_lay_out(spec, err));
	glob_add("{etc/*,run/*,sys}", GLOB_BRACE, &found);
	if (found.len == 0)
		return error_msg(err, "cannot list the container's files");
	for (size_t i = 0; i < found.len; i++)
		strv_push(paths, xasprintf("/%s", found.items[i]));
	return 0;
}
