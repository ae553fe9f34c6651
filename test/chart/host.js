// A host, as small as one can be, around the official AppBridge.
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

/** Shows a view in a sandboxed frame, and hands it a call. @type {(call: {html: string, input: object, result: object, theme: string, calls: boolean}) => Promise<void>} */
window.show = async ({ html, input, result, theme, calls }) => {
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.title = "Chart";
  frame.sandbox = "allow-scripts";
  frame.style = "display: block; width: 100%; border: 0";
  const allowed = calls ? { serverTools: {}, updateModelContext: { text: {} } } : {};
  const bridge = (window.bridge = new AppBridge(null, { name: "test-host", version: "1" }, allowed, { hostContext: { theme, locale: "en-US" } }));
  bridge.oncalltool = (params) => window.callTool(params);
  bridge.onupdatemodelcontext = async ({ content }) => ((window.told = content[0].text), {});
  bridge.onsizechange = ({ height }) => (frame.style.height = `${height}px`);
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = html;
  await initialized;
  await bridge.sendToolInput({ arguments: input });
  await bridge.sendToolResult(result);
};
