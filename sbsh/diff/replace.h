/* `sbsh write SIZE tee PATH`: how the MCP server's tools replace a file, so that it is old or new,
 * whole. */
#pragma once

/* Takes exactly SIZE bytes from standard input. Returns the exit status. */
int replace_main(int argc, char **argv);
