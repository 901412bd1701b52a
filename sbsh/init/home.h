/* The links and settings that `toolchains` puts in the home. See wire/home_files.h. */
#pragma once

/* Adds each that is missing. */
void home_furnish(void);
