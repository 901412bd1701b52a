/* Changing a store of images, whose form container/image/store.h gives. */
#pragma once

#include "container/image/store.h"

struct image_store {
	char *path;
	int fd;
};

/* A tree in the making. It is swept away once this process ends, unless it was published. */
struct tree {
	char *path;
	int fd;
	int facts_fd;
};

/* Opens the caller's own store, making it if asked to. Call image_store_close() whatever the
 * result. */
int image_store_open(bool create, struct image_store *ret_image_store, struct error *err);
void image_store_close(struct image_store *image_store);

#define auto_image_store __attribute__((cleanup(image_store_close)))

/* Call tree_close() whatever the result. */
int image_store_new_tree(const struct image_store *image_store, struct tree *ret_tree,
                         struct error *err);
void tree_close(struct tree *tree);

#define auto_tree __attribute__((cleanup(tree_close)))

/* Puts the tree on disk, then makes it the image of that name in one step. */
int image_store_publish(const struct image_store *image_store, const struct tree *tree,
                        const json_t *facts, const char *image, struct error *err);

/* Removes the trees that no name, command or import holds. */
int image_store_sweep(const struct image_store *image_store, struct error *err);
