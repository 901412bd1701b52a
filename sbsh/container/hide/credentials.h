/* What the default of `hide` takes for a credential, by a file's name and by its content. */
#pragma once

#include "base/pack.h"

enum credential_name {
	NAME_HARMLESS,
	NAME_NEUTRAL,    /* It tells nothing: a credential if the file holds a private key. */
	NAME_KEY_LIKE,   /* The same, but more likely. */
	NAME_ENV_LIKE,   /* That, or if it is no program and sets a variable such as API_TOKEN. */
	NAME_KEY,        /* A credential unless the file holds a public key alone. */
	NAME_SETTINGS,   /* A credential if the file mentions a login. */
	NAME_CREDENTIAL, /* Whatever it holds. */
};

/* Each takes the path of a directory, and a name in it. */
enum credential_name credential_file_name(const char *dir, const char *file_name);
bool credential_is_dir_name(const char *dir, const char *file_name);
/* Whether it is a tree of installed packages, whose keys and certificates are public. */
bool credential_is_dependency_dir(const char *dir, const char *file_name);

/* Whether it is named like .env.example. */
bool credential_is_template(const char *file_name);

/* Appends as much of a regular file as is worth judging, or returns a negative errno. */
int credential_read(int dir_fd, const char *name, struct buf *content);
bool credential_judge(enum credential_name kind, struct bytes content);
