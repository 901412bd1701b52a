#include "mcp/revision.h"

#include "base/contract.h"
#include "base/text.h"

#define META "io.modelcontextprotocol/"
#define STATELESS_VERSION "2026-07-28"

/* The newest comes first, and is offered to a client that asks for another. */
static const char *const handshake_versions[] = { "2025-11-25", "2025-06-18", "2025-03-26",
	                                          "2024-11-05" };

static bool has_handshake(const char *version)
{
	for (size_t i = 0; version && i < ARRAY_LEN(handshake_versions); i++)
		if (streq(version, handshake_versions[i]))
			return true;
	return false;
}

static json_t *all_versions(void)
{
	json_t *list = json_pack("[s]", STATELESS_VERSION);

	for (size_t i = 0; i < ARRAY_LEN(handshake_versions); i++)
		json_array_append_new(list, json_string(handshake_versions[i]));
	return list;
}

static json_t *server_info(void)
{
	return json_pack("{s:s,s:s}", "name", "sbsh", "version", SBSH_VERSION);
}

static json_t *meta_of(const struct rpc_request *request, const char *key)
{
	return json_object_get(json_object_get(request->params, "_meta"), key);
}

bool revision_is_stateless(const struct rpc_request *request)
{
	const json_t *version = meta_of(request, META "protocolVersion");

	if (streq(request->method, "initialize"))
		return false;
	if (streq(request->method, "server/discover"))
		return true;
	return version ? !has_handshake(rpc_text(version))
	               : meta_of(request, META "clientCapabilities") != NULL;
}

bool revision_admits(const struct rpc_request *request, struct buf *answer)
{
	const char *version = rpc_text(meta_of(request, META "protocolVersion"));

	if (version && !streq(version, STATELESS_VERSION) && !has_handshake(version)) {
		rpc_error_with_data(
			answer, request->id, RPC_UNSUPPORTED_VERSION,
			"unsupported protocol version",
			json_pack("{s:o,s:s}", "supported", all_versions(), "requested", version));
		return false;
	}
	if (version && json_is_object(meta_of(request, META "clientCapabilities")))
		return true;
	rpc_error(answer, request->id, RPC_INVALID_PARAMS, "`_meta` must have %s",
	          version ? "the object " META "clientCapabilities"
	                  : "the string " META "protocolVersion");
	return false;
}

void revision_result(struct buf *answer, const struct rpc_request *request, json_t *result)
{
	if (revision_is_stateless(request))
		json_object_update_new(result,
		                       json_pack("{s:s,s:{s:o}}", "resultType", "complete", "_meta",
		                                 META "serverInfo", server_info()));
	rpc_result(answer, request->id, result);
}

/* The tools' descriptions tell of one account's policy, which a reload can change at any time. */
void revision_cacheable_result(struct buf *answer, const struct rpc_request *request,
                               json_t *result)
{
	if (revision_is_stateless(request))
		json_object_update_new(result,
		                       json_pack("{s:i,s:s}", "ttlMs", 0, "cacheScope", "private"));
	revision_result(answer, request, result);
}

json_t *revision_handshake(const struct rpc_request *request)
{
	const char *asked = rpc_text(json_object_get(request->params, "protocolVersion"));

	return json_pack("{s:s,s:{s:{}},s:o}", "protocolVersion",
	                 has_handshake(asked) ? asked : handshake_versions[0], "capabilities",
	                 "tools", "serverInfo", server_info());
}

json_t *revision_discovery(void)
{
	return json_pack("{s:o,s:{s:{}}}", "supportedVersions", all_versions(), "capabilities",
	                 "tools");
}
