#include "policy/shipped.h"

#include "base/embed.h"

EMBED(shipped_policy, "conf/sbsh.conf");
EMBED(shipped_tools, "conf/tools.conf");
EMBED(shipped_presets, "conf/presets.conf");
EMBED(shipped_digest, "conf.sha256");
