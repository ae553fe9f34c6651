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
const env = { ...process.env, CAIRN_STATE_DIR: join(work, "state"), CAIRN_TODAY: "2026-07-01" };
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
  "4,2026-01-06,,1.00",
  "5,2026-01-06,=1+1,2.00",
  "6,2026-01-06,007,3.00\n",
].join("\n"));
execFileSync(cairn, ["init", "sales.csv"], { env, cwd: odd });

const host = buildSync({ entryPoints: ["host.js"], bundle: true, write: false }).outputFiles[0].text;
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
after(async () => {
  await browser.close();
  rmSync(work, { recursive: true });
});

// With edit, the view gets a changed copy of the server's reply. With calls, the host lets it call tools.
async function show(t, name, input, options = {}) {
  const { project = shop, role = "analyst", attr = [], theme = "light", width = 820, calls = false, edit } = options;
  const client = new Client({ name: "chart-test", version: "1" });
  await client.connect(new StdioClientTransport({ command: cairn, args: ["serve", "--project", project, "--role", role, ...attr], env, stderr: "ignore" }));
  t.after(() => client.close());
  const tool = (await client.listTools()).tools.find((tool) => tool.name === (options.tool ?? "query_metric"));
  const [resource] = (await client.readResource({ uri: tool._meta.ui.resourceUri })).contents;
  assert.equal(resource.mimeType, "text/html;profile=mcp-app");
  let result = await client.callTool({ name: tool.name, arguments: input });
  if (edit) result = { content: [], structuredContent: edit(result.structuredContent) };

  const page = await browser.newPage({ viewport: { width, height: 1400 }, hasTouch: width < 500 });
  t.after(() => page.close());
  page.setDefaultTimeout(15_000);
  const [faults, made] = [[], []];
  page.on("request", (request) => faults.push(request.url()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  await page.exposeFunction("callTool", async ({ name, arguments: input }) => {
    const result = await client.callTool({ name, arguments: input });
    made.push({ name, input, reply: result.structuredContent });
    return result;
  });
  await page.setContent('<body style="margin: 0">');
  await page.addScriptTag({ content: host });
  await page.evaluate((call) => window.show(call), { html: resource.text, input, result, theme, calls });
  const view = page.frames()[1];
  await view.waitForSelector("h1");
  await view.evaluate(axe.source);

  const inspect = async (name) => {
    await view.waitForFunction(() => [...document.querySelectorAll("svg")].every((svg) => svg.firstChild) && Math.abs(innerHeight - document.body.scrollHeight) < 2);
    await page.locator("iframe").screenshot({ path: join(out, `${name}.png`) });
    const { violations } = await view.evaluate(() => window.axe.run());
    assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), []);
    assert.ok(await view.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the view scrolls sideways");
    assert.deepEqual(faults, []);
  };
  await inspect(name);
  const texts = (selector) => view.locator(selector).allTextContents();
  return { page, view, made, inspect, texts, answer: result.structuredContent?.answer, text: await view.innerText("main") };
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
  assert.equal(await view.locator("path.whole").count(), 3);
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
  assert.equal((await view.locator("path.whole").first().getAttribute("d")).match(/[ML]/g).length, answer.rows.length);
});

test("suppressed cells are named, and never drawn", async (t) => {
  const { view, answer, text } = await show(t, "suppressed", { metrics: ["net_revenue"], group_by: ["order__country"], filters: { metric_time: { gte: "2026-03-01", lte: "2026-03-12" } } }, { role: "marketing", theme: "dark" });
  assert.ok(answer.rows.flat().includes("(under 10)"));
  assert.equal(await view.locator(".bar").count(), answer.rows.filter((row) => typeof row[1] === "number").length);
  assert.ok(answer.rows.length > 2);
  assert.match(text, /fewer than 10 people are withheld/);
});

test("a cut-off answer says so once, and shows its largest rows", async (t) => {
  const { answer, texts } = await show(t, "cut", { metrics: ["orders"], group_by: ["customer"] });
  assert.ok(answer.truncated);
  const notes = await texts(".notice p");
  assert.equal(notes.length, 1);
  assert.match(notes[0], new RegExp(`^Cut off.* ${answer.rows.length}\\. .*24 largest.*and ${answer.rows.length - 27} more`));
  assert.deepEqual((await texts(".value")).map(Number), answer.rows.map((row) => row[1]).sort((a, b) => b - a).slice(0, 24));
});

test("a refusal and an error show their reasons", async (t) => {
  assert.match((await show(t, "declined", { metrics: ["net_revenue"] }, { role: "support" })).text, /Not answered[^]*Forbidden/);
  assert.match((await show(t, "error", { metrics: ["net_revenu"] })).text, /No answer[^]*net_revenue/);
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
  assert.equal((await view.locator("path.whole").getAttribute("d")).replace(/[^ML]/g, ""), "MLML");
});

const month = "metric_time__month";
const phone = { width: 360, theme: "dark" };

test("a metric and its prior year share one scale, and a cut period is marked", async (t) => {
  const filters = { metric_time: { gte: "2025-07-01", lte: "2026-05-12" } };
  const { view, answer, texts } = await show(t, "prior", { metrics: ["net_revenue", "net_revenue__prior_year"], group_by: [month], filters });
  assert.equal(await view.locator("svg").count(), 1);
  const height = async (group) => 196 - (await view.locator(`${group} path.whole`).getAttribute("d")).split(/[ L]/)[1];
  const [, now, then] = answer.rows[0];
  assert.ok(Math.abs((await height("g.earlier")) / (await height("g:not(.earlier)")) - then / now) < 0.01);
  assert.deepEqual(await texts(".band"), ["partial"]);
  assert.match(await view.getByRole("slider").getAttribute("aria-valuetext"), /^May 2026, partial: .*prior year/);
});

test("the top of each group is whole, grouped and ranked on a phone", async (t) => {
  const filters = { line_revenue: { top: 3, per: ["order__region"] } };
  const { view, answer, texts } = await show(t, "top", { metrics: ["line_revenue"], group_by: ["product__product_name", "order__region"], filters }, phone);
  const regions = await texts(".heading");
  assert.deepEqual(regions.toSorted(), ["AMER", "APAC", "EMEA"]);
  const ranked = (region) => answer.rows.filter((row) => row[1] === region).sort((a, b) => b[2] - a[2]).map(([name], i) => `${i + 1}.${name}`);
  assert.deepEqual(await texts(".label"), regions.flatMap(ranked));
  assert.ok(await view.locator(".label").evaluateAll((labels) => labels.every((label) => label.scrollWidth <= label.clientWidth)));
});

test("months ranked by a metric are a ranking", async (t) => {
  const { view, answer, texts } = await show(t, "ranked", { metrics: ["net_revenue"], group_by: [month], order_by: ["-net_revenue"], limit: 5 });
  assert.equal(await view.locator("svg").count(), 0);
  assert.deepEqual(await texts(".value"), answer.rows.map((row) => euros(row[1])));
});

test("dates that are not loaded have no data, and no zero", async (t) => {
  const total = await show(t, "unloaded", { metrics: ["orders"], filters: { metric_time: "2026-09" } });
  assert.deepEqual(await total.texts(".numbers dd"), ["No data"]);
  assert.match(total.text, /data of Orders/);
  const filters = { metric_time: { gte: "2026-02", lte: "2026-10" } };
  const { texts } = await show(t, "unloaded-months", { metrics: ["trailing_30_day_revenue"], group_by: [month], filters }, phone);
  assert.ok((await texts(".band")).includes("no data"));
  assert.deepEqual((await texts("tbody td.metric")).map((text) => text === "No data").slice(4, 6), [false, true]);
  const part = await show(t, "part", { metrics: ["orders"], filters: { metric_time: 2026 } });
  assert.deepEqual(await part.texts(".numbers .tag"), ["partial"]);
});

test("a withheld value does not read as a small one", async (t) => {
  const edit = (reply) => ((reply.answer.rows[2][1] = "(under 10)"), reply);
  const input = { metrics: ["orders"], group_by: ["metric_time__week"], filters: { metric_time: "2026-Q1" } };
  const { view, texts } = await show(t, "withheld", input, { role: "marketing", edit });
  assert.ok((await texts(".band")).includes("withheld"));
  assert.doesNotMatch(await view.textContent("main"), /\(under 10\)/);
});

test("too many lines or bars leave the largest, and every section", async (t) => {
  const { answer, texts, text } = await show(t, "many-lines", { metrics: ["orders"], group_by: [month, "order__country"], filters: { metric_time: 2025 } });
  const totals = [...Map.groupBy(answer.rows, (row) => row[1] ?? "(missing)")].map(([name, rows]) => [name, rows.reduce((sum, row) => sum + row[2], 0)]);
  const names = totals.sort((a, b) => b[1] - a[1]).map(([name]) => name);
  assert.deepEqual((await texts(".readout bdi")).sort(), names.slice(0, 8).sort());
  assert.ok(text.includes(`Only in the table: ${names[8]}`));
  const bars = await show(t, "many-bars", { metrics: ["line_revenue"], group_by: ["order__region", "product__product_name"] });
  assert.deepEqual(await bars.texts(".heading"), ["AMER", "APAC", "EMEA"]);
});

test("a change in a rate is in points, and formulas keep their units", async (t) => {
  const define = { web: "net_revenue where order__channel = 'web'", part: "web / net_revenue" };
  const { answer, texts } = await show(t, "points", { metrics: ["refund_rate__change_yoy", "web", "part"], define, filters: { metric_time: "2026-03" } });
  const [change, web, part] = answer.rows[0];
  assert.deepEqual(await texts(".numbers dd"), [`${change > 0 ? "+" : ""}${(100 * change).toFixed(2)} pts`, euros(web), `${(100 * part).toFixed(2)}%`]);
  const smooth = await show(t, "formula", { metrics: ["net_revenue", "smooth"], define: { smooth: "rolling(net_revenue, 3) / 3" }, group_by: [month] }, { theme: "dark" });
  assert.equal(await smooth.view.locator("svg").count(), 1);
});

test("the order of the rows does not change the colours", async (t) => {
  const colours = async (order) => {
    const { view } = await show(t, "colours", { metrics: ["orders"], group_by: ["metric_time__year", "order__region"], order_by: [order] });
    return (await view.locator(".readout .swatch").evaluateAll((all) => all.map((one) => one.nextSibling.textContent + one.style.color))).sort();
  };
  const ascending = await colours("order__region");
  assert.equal(ascending.length, 3);
  assert.deepEqual(await colours("-order__region"), ascending);
});

test("data that cannot be read is not blamed on the request", async (t) => {
  const project = join(work, "broken");
  mkdirSync(project);
  writeFileSync(join(project, "sales.csv"), "id,day,amount\n1,2026-01-01,2.50\n");
  execFileSync(cairn, ["init", "sales.csv"], { env, cwd: project });
  writeFileSync(join(project, "sales.csv"), 'id,day,amount\n1,"2026\n2,3,4,5,6,7\n');
  const { text } = await show(t, "failure", { metrics: ["total_amount"] }, { project });
  assert.match(text, /No answer[^]*(data|definition)/);
  assert.doesNotMatch(text, /request/);
});

test("a finger narrows to a bar and a period, changes the grain, and goes back", async (t) => {
  const input = { metrics: ["orders"], group_by: ["order__region"], filters: { metric_time: 2025 }, order_by: ["-orders"] };
  const { page, view, answer, made, inspect, texts } = await show(t, "explore", input, { ...phone, calls: true });
  const [region, orders] = answer.rows[0];
  const total = () => made.at(-1).reply.answer.rows.reduce((sum, row) => sum + row[1], 0);
  await view.locator(".row").first().tap();
  await inspect("explore-bar");
  await view.getByRole("button", { name: `Narrow to ${region}` }).tap();
  await view.getByRole("heading", { name: "Orders by month" }).waitFor();
  assert.equal(total(), orders);

  await view.getByLabel("Grain").selectOption("quarter");
  await view.getByRole("heading", { name: "Orders by quarter" }).waitFor();
  assert.equal(total(), orders);
  const first = made.at(-1).reply.answer.rows[0][1];
  await inspect("explore-quarters");
  await view.getByRole("slider").tap({ position: { x: 50, y: 100 } });
  await inspect("explore-period");
  await view.getByRole("button", { name: "Narrow to Q1 2025" }).tap();
  await view.getByRole("heading", { name: "Orders by month" }).waitFor();
  assert.equal(total(), first);
  await page.waitForFunction(() => window.told.includes("2025-Q1"));

  for (let i = 0; i < 3; i++) await view.getByRole("button", { name: "Back" }).tap();
  assert.equal((await texts(".row")).length, 3);
  assert.equal(made.length, 3);
  await page.waitForFunction(() => window.told.includes('"order_by":["-orders"]'));
});

test("copied rows keep text as text, and a host without calls is offered none", async (t) => {
  const { page, view, texts } = await show(t, "copy", { metrics: ["total_amount"], group_by: ["sale__product"] }, { project: odd });
  assert.deepEqual(await texts("button, select"), ["Copy rows"]);
  await view.getByRole("button").click();
  await page.evaluate(() => {
    document.onpaste = ({ clipboardData }) => (window.pasted = ["text/plain", "text/html"].map((type) => clipboardData.getData(type)));
    document.body.appendChild(document.createElement("textarea")).focus();
  });
  await page.keyboard.press("ControlOrMeta+V");
  const [plain, html] = await page.evaluate(() => window.pasted);
  for (const line of [/^'=1\+1\t2(\.0+)?$/m, /^'007\t3/m, /^Stove\t-3999999999999993/m, /\t9007199254740993\.01$/m]) assert.match(plain, line);
  assert.match(html, /mso-number-format[^>]*>007</);
  assert.doesNotMatch(html, /<img/);
});

test("a blurred number shows its margin", async (t) => {
  const edit = (reply) => {
    Object.assign(reply.answer, { rows: [["AMER", 52000], ["APAC", 9100]], margins: [[null, 2000], [null, 500]] });
    return reply;
  };
  const { view, texts } = await show(t, "margins", { metrics: ["net_revenue"], group_by: ["order__region"] }, { edit });
  assert.deepEqual(await texts(".value"), ["€52,000 ± €2,000", "€9,100 ± €500"]);
  const width = async (selector) => (await view.locator(selector).first().boundingBox()).width;
  assert.ok(Math.abs((await width(".whisker")) / (await width(".bar")) - 4 / 52) < 0.005);
});

test("an explanation is a waterfall whose steps meet", async (t) => {
  const edit = () => ({
    text: "Revenue fell 800.",
    drivers: [{ filters: { order__country: "DE" }, before: 3000, after: 2000, effect: -1000 }],
    answer: {
      answered: true, columns: ["order__country", "before", "after", "effect"],
      rows: [["DE", 3000, 2000, -1000], ["FR", 500, 900, 400], ["(other)", 9000, 8800, -200]],
    },
  });
  const { view, texts } = await show(t, "waterfall", { metrics: ["orders"] }, { edit });
  assert.deepEqual(await texts(".value"), ["-1,000", "+400", "-200", "-800"]);
  const [de, fr, other, whole] = await view.locator(".bar").evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().toJSON()));
  for (const gap of [de.left - fr.left, fr.right - other.right, other.left - whole.left, whole.right - de.right]) assert.ok(Math.abs(gap) < 1);
});
