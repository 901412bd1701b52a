// Usage: node mcp-client.cjs PROGRAM ARG...
// A short session with that MCP server. The SDK checks each answer against the protocol's schema.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main([command, ...args]) {
	const client = new Client({ name: "test", version: "1" });
	const call = async (name, parameters, options) =>
		(await client.callTool({ name, arguments: parameters }, undefined, options)).content[0].text;

	client.onerror = (error) => console.log(`error: ${error}`);
	await client.connect(new StdioClientTransport({ command, args, env: process.env }));
	await client.ping();
	const { tools } = await client.listTools();
	console.log(`${client.getServerVersion().name}:`, ...tools.map((tool) => tool.name));

	const signal = AbortSignal.timeout(100);
	console.log(await call("run", { command: "sleep 600" }, { signal }).catch(() => "aborted"));

	await call("edit_file", { path: "notes.txt", old_string: "beta", new_string: "BETA" });
	console.log((await call("diff", {})).match(/^\+B.*/m)[0]);
	console.log((await call("run", { command: "rm notes.txt" })).match(/refused/)[0]);
	await client.close();
}

main(process.argv.slice(2));
