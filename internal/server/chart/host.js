// The view's side of the MCP Apps protocol: JSON-RPC with the host over postMessage.

/** What the host lets a view do. @type {{serverTools?: object, updateModelContext?: object}} */
let allowed = {};

/** The arguments of the call that the host is showing. @type {object | undefined} */
let input;

/** Requests that await their responses. @type {Map<number, PromiseWithResolvers<any>>} */
const pending = new Map();
let lastID = 0;

/** @type {(context?: {theme?: string, locale?: string, styles?: {variables?: Record<string, string>}}) => void} */
function adopt(context = {}) {
  const { style } = document.documentElement;
  if (context.theme) style.colorScheme = context.theme;
  for (const [name, value] of Object.entries(context.styles?.variables ?? {})) style.setProperty(name, value ?? "");
  try {
    locale = Intl.getCanonicalLocales(context.locale ?? locale)[0];
  } catch {
    // The browser's own locale will do.
  }
}

/** @type {(message: object) => void} */
const send = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

/** @type {(method: string, params: object) => Promise<any>} */
function request(method, params) {
  pending.set(++lastID, Promise.withResolvers());
  send({ id: lastID, method, params });
  return pending.get(lastID).promise;
}

addEventListener("message", ({ source: sender, data }) => {
  if (sender !== parent || data?.jsonrpc !== "2.0") return;
  const { id, method, params, result, error } = data;
  if (!method) {
    pending.get(id)?.[error ? "reject" : "resolve"](error ?? result);
    pending.delete(id);
  } else if (method === "ui/notifications/tool-input") {
    input = params?.arguments;
  } else if (method === "ui/notifications/tool-result") {
    begin({ input, result: params });
  } else if (method === "ui/notifications/tool-cancelled") {
    showMessage("Cancelled", params?.reason ?? "The call was cancelled before it was answered.");
  } else if (method === "ui/notifications/host-context-changed") {
    adopt(params);
  } else if (["ping", "ui/resource-teardown"].includes(method)) {
    send({ id, result: {} });
  } else if (id !== undefined) {
    send({ id, error: { code: -32601, message: "Method not found" } });
  }
});

const greeting = await request("ui/initialize", {
  appInfo: { name: "cairn-chart", version: "2" }, appCapabilities: {}, protocolVersion: "2026-01-26",
});
allowed = greeting.hostCapabilities ?? {};
adopt(greeting.hostContext);
send({ method: "ui/notifications/initialized", params: {} });
new ResizeObserver(() => {
  send({ method: "ui/notifications/size-changed", params: { height: Math.ceil(main.getBoundingClientRect().height) } });
}).observe(main);
