#include "launcher/session.h"

#include <unistd.h>

#include "audit/id.h"
#include "base/text.h"
#include "sessions/directory.h"

#define NAME_DIGITS 12

void run_session_choose(struct run_session *ret_session, struct engine *engine)
{
	const char *log = engine->log_path;
	char id[RECORD_ID_SIZE];

	record_new_id(id);
	ret_session->name = xasprintf("run-%s", id + strlen(id) - NAME_DIGITS);
	ret_session->dir = session_dir_of_caller();
	if (!ret_session->dir)
		ret_session->dir = xasprintf("%.*ssessions", (int)(path_name(log) - log), log);
	engine->sessions_dir = ret_session->dir;
	engine->session = ret_session->name;
	engine->session_owner = getpid();
}

void run_session_end(const struct run_session *session)
{
	auto_session_list struct session_list all = { 0 };
	struct error ignored;

	session_list(NULL, &all, &ignored);
	for (size_t i = 0; i < all.len; i++)
		if (streq(all.items[i].name, session->name))
			session_stop(&all.items[i], &ignored);
}

void run_session_free(struct run_session *session)
{
	free(session->dir);
	free(session->name);
}
