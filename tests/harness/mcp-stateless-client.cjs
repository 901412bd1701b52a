// Usage: node mcp-stateless-client.cjs PROGRAM ARG...
// A short session in the revision 2026-07-28, which the second version of the SDK speaks.
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function main([command, ...args]) {
	const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
	const call = async (name, parameters, options) =>
		(await client.callTool({ name, arguments: parameters }, options)).content[0];

	client.onerror = (error) => console.log(`error: ${error}`);
	await client.connect(new StdioClientTransport({ command, args, env: process.env }));
	console.log(client.getNegotiatedProtocolVersion());
	const { tools } = await client.listTools();
	console.log(`${client.getServerVersion().name}:`, ...tools.map((tool) => tool.name));

	const signal = AbortSignal.timeout(100);
	console.log(await call("run", { command: "sleep 600" }, { signal }).catch(() => "aborted"));

	const image = await call("read_file", { path: "largest.png" });
	console.log(image.type, image.mimeType, Buffer.from(image.data, "base64").length);
	console.log((await call("run", { command: "head -n 1 notes.txt" })).text.trim());
	await client.close();
}

main(process.argv.slice(2));
