// Serves the ClickHouse engine, which chdb embeds, over as much of its HTTP interface as the Go driver uses.
// chdb has no users, so this checks the password, and refuses settings as a server does for readonly = 1.
// usage: node clickhouse.js FOLDER PORT
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import chdb from "chdb";

const [folder, port] = process.argv.slice(2);
const session = new chdb.Session(`${folder}/data`);
const notSettings = ["database", "default_format", "client_protocol_version", "query_id"];

/**
 * The driver asks for a newer form of the Native format than chdb writes. So its first question is answered
 * here, with a revision that makes it expect the older form from then on.
 * @returns {Buffer}
 */
function greeting() {
  const string = (/** @type {string} */ value) => [value.length, ...Buffer.from(value)];
  const column = (/** @type {string} */ type, /** @type {number[]} */ value) => [...string("c"), ...string(type), 0, ...value];
  const blockInfo = [1, 0, 2, 255, 255, 255, 255, 0];
  const version = session.query("SELECT version()", "TSV").trim();
  return Buffer.from([
    ...blockInfo, 5, 1,
    ...column("String", string("chdb")), ...column("String", string(version)), ...column("UInt32", [0, 0, 0, 0]),
    ...column("String", string("UTC")), ...column("UInt8", [1]),
  ]);
}

const keys = { key: readFileSync(`${folder}/server.key`), cert: readFileSync(`${folder}/server.crt`) };
let turn = Promise.resolve(); // a session runs one query at a time

createServer(keys, async (request, response) => {
  const { pathname, searchParams } = new URL(request.url ?? "", "https://localhost");
  const query = await text(request);
  const refuse = (/** @type {number} */ status, /** @type {string} */ message) => void response.writeHead(status).end(message);
  if (pathname !== "/admin" && request.headers["x-clickhouse-key"] !== process.env.CLICKHOUSE_PASSWORD) {
    return refuse(403, `Code: 516. DB::Exception: Authentication failed with ${request.headers["x-clickhouse-key"]}`);
  }
  const setting = [...searchParams.keys()].find((name) => !notSettings.includes(name));
  if (setting) {
    return refuse(500, `Code: 164. DB::Exception: Cannot modify '${setting}' setting in readonly mode.`);
  }
  if (query.startsWith("SELECT displayName()")) {
    return void response.end(greeting());
  }
  turn = turn
    .then(async () => void response.end((await session.queryAsync(query, { format: "Native" })).bytes()))
    .catch((error) => refuse(500, error.message));
}).listen(Number(port), "127.0.0.1");
