/* Changing a store of images, whose form container/image/store.h gives. */
#pragma once

#include "container/image/store.h"

struct shelf {
	char *path;
	int fd;
};

/* A tree in the making. It is swept away once this process ends, unless it was published. */
struct tree {
	char *path;
	int fd;
	int facts_fd;
};

/* Opens the caller's own store, making it if asked to. Call shelf_close() whatever the result. */
int shelf_open(bool create, struct shelf *ret_shelf, struct error *err);
void shelf_close(struct shelf *shelf);

#define auto_shelf __attribute__((cleanup(shelf_close)))

/* Call tree_close() whatever the result. */
int shelf_new_tree(const struct shelf *shelf, struct tree *ret_tree, struct error *err);
void tree_close(struct tree *tree);

#define auto_tree __attribute__((cleanup(tree_close)))

/* Puts the tree on disk, then makes it the image of that name in one step. */
int shelf_publish(const struct shelf *shelf, const struct tree *tree, const json_t *facts,
                  const char *image, struct error *err);

/* Removes the trees that no name, command or import holds. */
int shelf_sweep(const struct shelf *shelf, struct error *err);
