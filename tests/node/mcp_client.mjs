// Drives a server with the official TypeScript client.
// Reads {command, args, env, calls} on stdin, and prints {tools, results}.
import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const { calls, ...server } = JSON.parse(readFileSync(0, "utf8"));
const client = new Client({ name: "thoughtline-tests", version: "1" });
await client.connect(new StdioClientTransport({ ...server, stderr: "ignore" }));
try {
  const { tools } = await client.listTools(); // From here on, results are checked against schemas.
  const results = [];
  for (const call of calls) results.push(await client.callTool(call));
  console.log(JSON.stringify({ tools, results }));
} finally {
  await client.close();
}
