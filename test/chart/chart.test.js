// Real answers from the real server, drawn by the served view inside the official AppBridge.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import axe from "axe-core";
import { buildSync } from "esbuild";
import { chromium } from "playwright-core";

const out = process.env.OUT;
const cairn = join(out, "cairn");
const work = mkdtempSync(join(tmpdir(), "cairn-chart-"));
const env = { ...process.env, CAIRN_STATE_DIR: join(work, "state") };
const shop = join(work, "shop");
const odd = join(work, "odd");
const hostile = `<img src=x onerror="document.title='taken'"></script><b>Tent</b>`;

execFileSync(cairn, ["demo", shop], { env });
mkdirSync(odd);
writeFileSync(join(odd, "sales.csv"), [
  "id,day,product,amount",
  `1,2026-01-01,"${hostile.replaceAll('"', '""')}",9007199254740993.01`,
  "2,2026-01-02,Stove,-4000000000000000.00",
  "3,2026-01-05,Stove,7.00",
  "4,2026-01-06,,1.00\n",
].join("\n"));
execFileSync(cairn, ["init", "sales.csv"], { env, cwd: odd });

const host = buildSync({ entryPoints: ["host.js"], bundle: true, write: false }).outputFiles[0].text;
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
after(async () => {
  await browser.close();
  rmSync(work, { recursive: true });
});

async function show(t, name, input, { project = shop, role = "analyst", attr = [], theme = "light", width = 820 } = {}) {
  const client = new Client({ name: "chart-test", version: "1" });
  await client.connect(new StdioClientTransport({ command: cairn, args: ["serve", "--project", project, "--role", role, ...attr], env, stderr: "ignore" }));
  t.after(() => client.close());
  const tool = (await client.listTools()).tools.find((tool) => tool.name === "query_metric");
  const [resource] = (await client.readResource({ uri: tool._meta.ui.resourceUri })).contents;
  assert.equal(resource.mimeType, "text/html;profile=mcp-app");
  const result = await client.callTool({ name: tool.name, arguments: input });

  const page = await browser.newPage({ viewport: { width, height: 1400 }, deviceScaleFactor: 2 });
  t.after(() => page.close());
  const faults = [];
  page.on("request", (request) => faults.push(request.url()));
  page.on("pageerror", (error) => faults.push(error.message));
  await page.setContent('<body style="margin: 0">');
  await page.addScriptTag({ content: host });
  await page.evaluate((call) => window.show(call), { html: resource.text, input, result, theme });
  const view = page.frames()[1];
  await view.waitForSelector("h1");
  await view.waitForFunction(() => [...document.querySelectorAll("svg")].every((svg) => svg.firstChild) && Math.abs(innerHeight - document.body.scrollHeight) < 2);
  await page.locator("iframe").screenshot({ path: join(out, `${name}.png`) });

  await view.evaluate(axe.source);
  const { violations } = await view.evaluate(() => window.axe.run());
  assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), []);
  assert.ok(await view.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the view scrolls sideways");
  assert.deepEqual(faults, []);
  return { page, view, answer: result.structuredContent?.answer, text: await view.innerText("main") };
}

const euros = (value) => value.toLocaleString("en-US", { style: "currency", currency: "EUR" });
const year = { metric_time__fiscal_year: 2026 };

test("a total is a number, with its provenance", async (t) => {
  const { view, answer, text } = await show(t, "number", { metrics: ["net_revenue", "orders"], filters: year }, { role: "regional_lead", attr: ["--attr", "region=EMEA"] });
  assert.deepEqual(await view.locator(".numbers dd").allInnerTexts(), [euros(answer.rows[0][0]), answer.rows[0][1].toLocaleString("en-US")]);
  for (const fact of ["regional_lead", "EMEA only", "2026", answer.provenance.data_as_of]) assert.ok(text.includes(fact), fact);
  await view.getByText("SQL", { exact: true }).press("Enter");
  assert.equal(await view.innerText("pre"), answer.provenance.sql);
});

test("groups are bars in proportion, and a table", async (t) => {
  const { view, answer } = await show(t, "bars", { metrics: ["net_revenue", "refund_rate"], group_by: ["order__country"], filters: year, order_by: ["-net_revenue"] }, { role: "finance" });
  const widths = await view.locator("section").first().locator(".bar").evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().width));
  assert.equal(widths.length, answer.rows.length);
  answer.rows.forEach((row, i) => assert.ok(Math.abs(widths[i] / widths[0] - row[1] / answer.rows[0][1]) < 0.01));
  const [country, revenue, rate] = answer.rows[0];
  assert.deepEqual(await view.locator("tbody tr:first-child td").allTextContents(), [country, euros(revenue), `${(100 * rate).toFixed(2)}%`]);
});

test("time is lines that the keyboard reads, in the host's theme", async (t) => {
  const { page, view, answer } = await show(t, "lines", { metrics: ["net_revenue"], group_by: ["metric_time__month", "order__region"], filters: { metric_time: { gte: "2025-01", lte: "2026-05" } } }, { role: "finance" });
  assert.equal(await view.locator("path").count(), 3);
  await view.getByRole("slider").press("Home");
  await view.getByRole("slider").press("ArrowRight");
  const february = answer.rows.filter(([month]) => month === "2025-02-01").map(([, region, value]) => `${region} ${euros(value)}`);
  assert.equal(await view.getByRole("slider").getAttribute("aria-valuetext"), `Feb 2025: ${february.join(", ")}`);
  await page.evaluate(() => window.bridge.setHostContext({ theme: "dark" }));
  await view.waitForFunction(() => getComputedStyle(document.body).backgroundColor === "rgb(28, 29, 31)");
  assert.deepEqual(await page.evaluate(() => window.bridge.teardownResource({})), {});
});

test("fiscal periods are lines too, on a narrow dark screen", async (t) => {
  const { view, answer } = await show(t, "narrow", { metrics: ["net_revenue", "refund_rate"], group_by: ["metric_time__fiscal_quarter"] }, { theme: "dark", width: 360 });
  assert.equal((await view.locator("path").first().getAttribute("d")).match(/[ML]/g).length, answer.rows.length);
});

test("suppressed cells are named, and never drawn", async (t) => {
  const { view, answer, text } = await show(t, "suppressed", { metrics: ["net_revenue"], group_by: ["order__country"], filters: { metric_time: { gte: "2026-03-01", lte: "2026-03-12" } } }, { role: "marketing", theme: "dark" });
  assert.ok(answer.rows.flat().includes("(under 10)"));
  assert.equal(await view.locator(".bar").count(), answer.rows.filter((row) => typeof row[1] === "number").length);
  assert.ok(answer.rows.length > 2);
  assert.match(text, /hidden to protect small groups/);
});

test("a cut-off answer says so, with the server's notes", async (t) => {
  const { answer, text } = await show(t, "cut", { metrics: ["orders"], group_by: ["customer"] });
  assert.ok(answer.truncated);
  for (const note of ["Cut off", "first 24 of", ...answer.notes]) assert.ok(text.includes(note), note);
});

test("a refusal and an error show their reasons", async (t) => {
  assert.match((await show(t, "declined", { metrics: ["net_revenue"] }, { role: "support" })).text, /Not answered[^]*forbidden/);
  assert.match((await show(t, "error", { metrics: ["net_revenu"] })).text, /needs a change[^]*net_revenue/);
});

test("a hostile name stays text, and every digit is kept", async (t) => {
  const { view, text } = await show(t, "hostile", { metrics: ["total_amount"], group_by: ["sale__product"] }, { project: odd });
  for (const shown of [hostile, "9,007,199,254,740,993.01", "(missing)"]) assert.ok(text.includes(shown), shown);
  assert.equal(await view.locator("main img, main b").count(), 0);
  assert.equal(await view.title(), "Cairn chart");
  assert.equal(await view.locator(".bar.negative").count(), 1);
});

test("days with no row break the line", async (t) => {
  const { view } = await show(t, "gaps", { metrics: ["total_amount"], group_by: ["metric_time__day"] }, { project: odd });
  assert.equal((await view.locator("path").getAttribute("d")).replace(/[^ML]/g, ""), "MLML");
});
