// Usage: node login.ts sdk|current CAIRN SETTINGS EMAIL CALL
// Runs a real authorization server on loopback and Cairn before it, with SETTINGS added under [http]. An official
// client, given only Cairn's URL, makes CALL. It is challenged, registers, logs in as EMAIL and calls again.
import { spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import * as current from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import Provider from "oidc-provider";

const [mode, binary, settings, email, call]: string[] = process.argv.slice(2);
const callback = "http://127.0.0.1/callback"; // never fetched: browse stops there

async function listen(): Promise<[Server, string]> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `127.0.0.1:${(server.address() as AddressInfo).port}`];
}

async function startIssuer(): Promise<string> {
  const [server, address] = await listen();
  const provider = new Provider(`http://${address}`, {
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    scopes: ["openid", "offline_access", "metrics"],
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_: unknown, audience: string) => ({ audience, scope: "metrics", accessTokenFormat: "jwt" }),
      },
    },
    // The login "ana@example.com" has proved her address. "ana@example.com?" has only typed it.
    findAccount: (_: unknown, accountId: string) => ({ accountId, claims: () => ({ sub: accountId }) }),
    extraTokenClaims: () => ({ email: email.replace("?", ""), email_verified: !email.endsWith("?") }),
  });
  server.on("request", provider.callback()).unref();
  return provider.issuer;
}

async function startCairn(issuer: string): Promise<URL> {
  const [placeholder, address] = await listen(); // Cairn must know its URL before it starts
  await placeholder[Symbol.asyncDispose]();
  const url = new URL(`http://${address}/mcp`);
  const section = `\n[http]\nurl = "${url}"\nissuer = "${issuer}"\nscopes = ["metrics"]\n${settings}\n`;
  appendFileSync(`${process.env.CAIRN_PROJECT}/cairn.toml`, section);
  const cairn = spawn(binary, ["serve", "--http", address], { stdio: ["ignore", "ignore", "pipe"] });
  process.on("exit", () => cairn.kill());
  const [line]: string[] = await once(createInterface(cairn.stderr), "line");
  if (!line.includes("serving MCP")) throw new Error(line);
  return url;
}

// browse is the person's browser: it follows redirects and submits the provider's login and consent forms.
async function browse(url: URL): Promise<URLSearchParams> {
  const cookies = new Map<string, string>();
  let form: URLSearchParams | undefined;
  while (!url.href.startsWith(callback)) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { method: form ? "POST" : "GET", body: form, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const [page, next] = [await response.text(), response.headers.get("location")];
    const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
    if (!next && !prompt) throw new Error(`${url} answered ${response.status}: ${page}`);
    form = next ? undefined : new URLSearchParams({ prompt: prompt!, login: "person-1", password: "any" });
    url = new URL(next ?? url, url);
  }
  return url.searchParams;
}

const stored: { client?: any; tokens?: any; discovery?: any; verifier?: string; login?: URL } = {};
const authProvider = {
  redirectUrl: callback,
  clientMetadata: { redirect_uris: [callback], token_endpoint_auth_method: "none" },
  clientInformation: () => stored.client,
  saveClientInformation: (client: unknown) => void (stored.client = client),
  tokens: () => stored.tokens,
  saveTokens: (tokens: unknown) => void (stored.tokens = tokens),
  discoveryState: () => stored.discovery,
  saveDiscoveryState: (discovery: unknown) => void (stored.discovery = discovery),
  codeVerifier: () => stored.verifier!,
  saveCodeVerifier: (verifier: string) => void (stored.verifier = verifier),
  redirectToAuthorization: (login: URL) => void (stored.login = login),
};

// attempt prints the call's result, or else logs in and returns false.
async function attempt(url: URL): Promise<boolean> {
  const identity = { name: "login", version: "1" };
  const [client, transport]: [any, any] = mode === "sdk"
    ? [new Client(identity), new StreamableHTTPClientTransport(url, { authProvider })]
    : [new current.Client(identity, { versionNegotiation: { mode: "auto" } }), new current.StreamableHTTPClientTransport(url, { authProvider })];
  let step = "connecting";
  try {
    await client.connect(transport);
    step = "calling";
    console.log(JSON.stringify(await client.callTool(JSON.parse(call))));
  } catch (error) {
    if (error instanceof UnauthorizedError || error instanceof current.UnauthorizedError) {
      console.log(`challenged while ${step}`);
      const granted = await browse(stored.login!);
      await transport.finishAuth(mode === "sdk" ? granted.get("code") : granted);
      return false;
    }
    console.log(`${error} (${(error as { code?: unknown }).code})`);
  }
  return true;
}

const url = await startCairn(await startIssuer());
if (!(await attempt(url))) await attempt(url);
process.exit();
