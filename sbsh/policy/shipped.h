/* The files of conf/, built in so that the programs run uninstalled. */
#pragma once

extern const char shipped_policy[];
extern const char shipped_tools[];
extern const char shipped_presets[];
/* Changes whenever one of those files does. */
extern const char shipped_digest[];
