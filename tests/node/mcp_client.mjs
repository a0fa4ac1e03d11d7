// Drives a server with the official TypeScript client.
// Reads {command, args, env, calls} on stdin, and prints {tools, results, progress}.
// A call may have the client's request `options`, and a `file` to make once it is over.
import { readFileSync, writeFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const { calls, ...server } = JSON.parse(readFileSync(0, "utf8"));
const client = new Client({ name: "thoughtline-tests", version: "1" });
await client.connect(new StdioClientTransport({ ...server, stderr: "ignore" }));
try {
  const { tools } = await client.listTools(); // From here on, results are checked against schemas.
  const results = [];
  const progress = [];
  for (const { options = {}, file, ...call } of calls) {
    if (options.resetTimeoutOnProgress) options.onprogress = (news) => progress.push(news);
    const result = client.callTool(call, undefined, options);
    results.push(await (options.timeout ? result.catch(({ code }) => ({ code })) : result));
    if (file) writeFileSync(file, "");
  }
  console.log(JSON.stringify({ tools, results, progress }));
} finally {
  await client.close();
}
