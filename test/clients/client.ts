// Usage: node client.ts sdk|legacy|auto CALLS (URL TOKEN | COMMAND ARG...)
// Makes each call, and prints a line for it. The clients throw when a reply does not fit its schema.
import * as current from "@modelcontextprotocol/client";
import * as currentStdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

type Call = { name: string; arguments: Record<string, unknown> };

const [mode, calls, target, ...rest]: string[] = process.argv.slice(2);
const identity = { name: "typescript", version: "1" };
const stdio = { command: target, args: rest, env: process.env as Record<string, string> };
const http = { requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } } };
const url: URL | undefined = target.startsWith("http:") ? new URL(target) : undefined;

async function connect(): Promise<Client | current.Client> {
  if (mode === "sdk") {
    const client = new Client(identity);
    await client.connect(url ? new StreamableHTTPClientTransport(url, http) : new StdioClientTransport(stdio));
    return client;
  }
  const client = new current.Client(identity, mode === "auto" ? { versionNegotiation: { mode } } : {});
  await client.connect(url ? new current.StreamableHTTPClientTransport(url, http) : new currentStdio.StdioClientTransport(stdio));
  if ((client.getNegotiatedProtocolVersion() === "2026-07-28") !== (mode === "auto")) {
    throw new Error(`revision ${client.getNegotiatedProtocolVersion()} in the mode ${mode}`);
  }
  return client;
}

const client = await connect();
await client.listTools();
for (const call of JSON.parse(calls) as Call[]) {
  console.log(JSON.stringify(await client.callTool(call)));
}
await client.close();
