# encoding/base64.c takes two functions from libresolv. The archive saves loading a library at each start.
LINK += -l:libresolv.a
