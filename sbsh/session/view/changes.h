/* Compares the upper layer with the base. */
#pragma once

#include "session/view/state.h"

/* Takes in what the watch on the upper layers has seen. */
void changes_drain(struct mirror *mirror);
/* Adds each path at which the view differs from the base. */
void changes_collect(struct mirror *mirror, struct mirror_changes *changes);
/* Adds each file that the base or the view has at or below path, changed or not. */
void changes_add_all(struct mirror *mirror, const char *path, struct mirror_changes *changes);
