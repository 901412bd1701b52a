/* System calls by name, separated by spaces. Names that an architecture lacks are passed over. */
#pragma once

/* With any arguments, as far as the container's filter goes. */
extern const char allowed_syscalls[];
/* These fail with EPERM. All others fail with ENOSYS, which makes libc try an older way. */
extern const char privileged_syscalls[];
/* What sbsh-editor and sbsh-proxy may do with any arguments. */
extern const char editor_syscalls[];
extern const char proxy_syscalls[];
