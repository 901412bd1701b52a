/*
 * Imported images on disk, as a command finds them. In a store, each image is a symlink to
 * STORE_TREES/ID, which holds the files in STORE_ROOT and their description in STORE_FACTS. A tree
 * never changes, and stays for as long as someone holds a read lock on its facts.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "policy/profile.h"

#define SYSTEM_STORE "/var/lib/sbsh/images"
#define STORE_TREES ".trees"
#define STORE_ROOT "root"
#define STORE_FACTS "facts.json"
#define STORE_FACTS_MAX (256UL * 1024)

/* Adds the stores that this process uses, its own first. Root's own is the system's. */
void store_list(struct strv *stores);

/* The name of an image's symlink. The caller frees it. */
NEVER_NULL char *store_link_name(const char *image);

/* The canonical path of the image's tree, or NULL with errno set. The caller frees it. */
char *store_find(const char *image);
/* Whether one of the stores has the image. */
bool store_has(const char *image);

/* Takes F_RDLCK or F_WRLCK on a tree's facts, without waiting, until the file is closed. */
int store_lock_facts(int fd, short type);

/*
 * If the profile names an imported image, gives it that image's root, PATH and variables, and keeps
 * the tree until the profile is freed.
 */
int store_open_image(struct profile *profile, struct error *err);
