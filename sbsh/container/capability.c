#include "container/capability.h"

#include <sys/capability.h>

int capabilities_hold(const char *text)
{
	cap_t wanted = cap_from_text(text);
	int result = wanted ? cap_set_proc(wanted) : -1;

	cap_free(wanted);
	return result;
}
