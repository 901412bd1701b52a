/* The names in the default of `hide` that the agent is told of. container/ applies the default. */
#pragma once

/* At the top of the workspace and of each mount, even where git tracks them. */
#define ALWAYS_HIDDEN_AT_TOP ".ssh, .gnupg, .aws, .netrc, .env, .env.local"

/* A home's other dot-files are absent. These are here for the home that is itself a project. */
#define HOME_DOT_FILES_SHOWN ".git, .gitignore, .gitattributes, .gitmodules, .github, .editorconfig"
