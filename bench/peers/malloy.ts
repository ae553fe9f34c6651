// Malloy as a peer: it compiles and runs each request. It reads plain JSON lines, so it pays for no MCP library.
import { createInterface } from "node:readline";
import { DuckDBConnection } from "@malloydata/db-duckdb";
import { SingleConnectionRuntime } from "@malloydata/malloy";

type Question = { shape: string; start: string; end: string; region: string };

const model = `
  source: orders is duckdb.table('shop.orders') extend {
    primary_key: order_id
    join_one: customer is duckdb.table('shop.customers') on customer.customer_id = customer_id
    join_many: refunds is duckdb.table('shop.refunds') on refunds.order_id = order_id
    measure:
      net_revenue is net_amount.sum() { where: status != 'cancelled' }
      gross_revenue is gross_amount.sum() { where: status != 'cancelled' }
      buying_customers is count(customer_id) { where: status != 'cancelled' }
      refund_rate is refunds.amount.sum() / gross_revenue
  }`;

const views: Record<string, string> = {
  total: "aggregate: net_revenue",
  "by dimension": "group_by: country; aggregate: net_revenue",
  monthly: "group_by: order_month is order_date.month; aggregate: net_revenue",
  "through a join": "group_by: customer.segment; aggregate: net_revenue",
  "ratio of two facts": "group_by: channel; aggregate: refund_rate",
  "distinct count": "group_by: channel; aggregate: buying_customers",
};

const connection = new DuckDBConnection({ name: "duckdb", databasePath: process.argv[2], readOnly: true });
const shop = new SingleConnectionRuntime({ connection }).loadModel(model);

function plain(value: unknown): unknown {
  if (value instanceof Date) return value.toISOString().slice(0, 10);
  return typeof value === "bigint" ? Number(value) : value;
}

for await (const line of createInterface({ input: process.stdin })) {
  const { shape, start, end, region }: Question = JSON.parse(line).params.arguments;
  const where = `order_date >= @${start}, order_date <= @${end}` + (region ? `, region = '${region}'` : "");
  const result = await shop.loadQuery(`run: orders -> { where: ${where}; ${views[shape]} }`).run({ rowLimit: 1000 });
  const rows = result.data.toObject().map((row) => Object.values(row).map(plain));
  console.log(JSON.stringify({ result: { structuredContent: { answer: { rows } } } }));
}
