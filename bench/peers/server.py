"""The peer to beat: an MCP server that runs ready-made SQL on DuckDB, with no compiler, access rules or audit."""

import argparse
import datetime
import decimal
import json
import pathlib
from typing import Any

import anyio.to_thread
import duckdb
from mcp.server.fastmcp import FastMCP
from mcp.types import CallToolResult, TextContent

KEPT = "FROM shop.orders o {join} WHERE status <> 'cancelled' AND o.order_date BETWEEN $start AND $end {{region}}"
ORDERS = KEPT.format(join="")
SQL: dict[str, str] = {
    "total": f"SELECT sum(net_amount) {ORDERS}",
    "by dimension": f"SELECT country, sum(net_amount) {ORDERS} GROUP BY 1 ORDER BY 1",
    "monthly": f"SELECT date_trunc('month', order_date)::DATE, sum(net_amount) {ORDERS} GROUP BY 1 ORDER BY 1",
    "through a join": "SELECT segment, sum(net_amount) "
    + KEPT.format(join="LEFT JOIN shop.customers c USING (customer_id)")
    + " GROUP BY 1 ORDER BY 1",
    "ratio of two facts": f"""
        WITH sold AS (SELECT channel, sum(gross_amount) AS gross {ORDERS} GROUP BY 1),
        refunded AS (
            SELECT channel, sum(amount) AS amount FROM shop.refunds r JOIN shop.orders o USING (order_id)
            WHERE r.order_date BETWEEN $start AND $end {{region}} GROUP BY 1)
        SELECT sold.channel, amount / gross
        FROM sold LEFT JOIN refunded ON sold.channel IS NOT DISTINCT FROM refunded.channel ORDER BY 1""",
    "distinct count": f"SELECT channel, count(DISTINCT customer_id) {ORDERS} GROUP BY 1 ORDER BY 1",
}


def plain(value: Any) -> Any:
    if isinstance(value, decimal.Decimal):
        return float(value)
    return value.isoformat() if isinstance(value, datetime.date) else value


def run(db: duckdb.DuckDBPyConnection, shape: str, start: str, end: str, region: str) -> CallToolResult:
    values: dict[str, Any] = {"start": datetime.date.fromisoformat(start), "end": datetime.date.fromisoformat(end)}
    if region:
        values["region"] = region
    rows = db.execute(SQL[shape].format(region="AND o.region = $region" if region else ""), values).fetchall()
    reply = {"answer": {"rows": [[plain(value) for value in row] for row in rows]}}
    return CallToolResult(content=[TextContent(type="text", text=json.dumps(reply))], structuredContent=reply)


def load(database: str, folder: pathlib.Path) -> None:
    with duckdb.connect(database) as db:
        db.execute("CREATE SCHEMA shop")
        for file in folder.glob("*.parquet"):
            db.execute(f"CREATE TABLE shop.{file.stem} AS FROM read_parquet(?)", [str(file)])


def serve(database: str, address: str | None) -> None:
    db = duckdb.connect(database, read_only=True)
    host, _, port = (address or "127.0.0.1:0").partition(":")
    server = FastMCP("peer", host=host, port=int(port), stateless_http=True, json_response=True, log_level="ERROR")

    @server.tool()
    async def query(shape: str, start: str, end: str, region: str) -> CallToolResult:
        if address:  # many callers: DuckDB works while Python reads the next request
            return await anyio.to_thread.run_sync(run, db.cursor(), shape, start, end, region)
        return run(db, shape, start, end, region)

    server.run("streamable-http" if address else "stdio")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("database")
    parser.add_argument("--load", type=pathlib.Path, help="create the database from this folder of Parquet files")
    parser.add_argument("--http", help="serve on this address, and not on stdio")
    arguments = parser.parse_args()
    if arguments.load:
        load(arguments.database, arguments.load)
    else:
        serve(arguments.database, arguments.http)
