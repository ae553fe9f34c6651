"""Stands in for BigQuery's REST API, and for Google's token endpoint: paging, polling, throttling and errors.

usage: bigquery_mock.py FOLDER PORT
"""

import json
import re
import secrets
from typing import Any
from urllib.parse import parse_qsl, unquote

import duckdb
import jwt
import sqlglot
from sqlglot import exp

from service import FOLDER, Engine, Handler, Reply, serve

PAGE_ROWS = 7000
TYPES = {
    "BOOLEAN": "BOOLEAN", "DOUBLE": "FLOAT", "FLOAT": "FLOAT", "VARCHAR": "STRING", "BLOB": "BYTES", "DATE": "DATE", "TIME": "TIME",
    "TIMESTAMP": "DATETIME", "TIMESTAMP_NS": "DATETIME", "TIMESTAMP WITH TIME ZONE": "TIMESTAMP", "JSON": "JSON",
}

engine = Engine("bigquery")
TOKEN = secrets.token_hex(8)
jobs: dict[str, tuple[list[str], list[list[str | None]]]] = {}


def field(name: str, held: str) -> dict[str, str]:
    mode, held = "REPEATED" if held.endswith("[]") else "NULLABLE", held.removesuffix("[]")
    return {"name": name, "mode": mode, "type": TYPES.get(held, "NUMERIC" if held.startswith("DECIMAL") else "INTEGER")}


def failure(status: int, reason: str, message: str) -> Reply:
    return status, {"error": {"code": status, "message": message, "errors": [{"reason": reason, "message": message}]}}


def result(job: str, start: int) -> Reply:
    reply: dict[str, Any] = {"jobReference": {"projectId": "shop-test", "jobId": job, "location": "EU"}, "jobComplete": False}
    if engine.meets("slow query"):
        return 200, reply
    types, rows = jobs[job]
    reply |= {
        "jobComplete": True, "totalRows": str(len(rows)),
        "schema": {"fields": [field(f"f{i}_", held) for i, held in enumerate(types)]},
        "rows": [{"f": [{"v": value} for value in row]} for row in rows[start:start + PAGE_ROWS]],
    }
    if start + PAGE_ROWS < len(rows) and not engine.meets("broken page"):
        reply["pageToken"] = str(start + PAGE_ROWS)
    return 200, reply


class BigQuery(Handler):
    def answer(self) -> Reply:
        if self.route == "/admin":
            return engine.administer(self.body.decode())
        if self.route == "/token":
            return self.issue_token(dict(parse_qsl(self.body.decode())))
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return failure(401, "authError", "Request had invalid authentication credentials.")
        match [unquote(part) for part in self.route.removeprefix("/bigquery/v2/projects/shop-test/").split("/")]:
            case ["datasets"]:
                names = sorted({schema for schema, _, _ in engine.tables()} | {"shop_closed"})
                return self.listing("datasets", [{"datasetReference": {"datasetId": name}} for name in names])
            case ["datasets", "shop_closed", "tables"]:
                return failure(403, "accessDenied", "Access Denied: Dataset shop-test:shop_closed")
            case ["datasets", dataset, "tables"]:
                names = sorted(name for schema, name, _ in engine.tables() if schema == dataset)
                return self.listing("tables", [{"tableReference": {"tableId": name}} for name in names])
            case ["datasets", dataset, "tables", table]:
                return 200, {
                    "type": "VIEW" if (dataset, table, True) in engine.tables() else "TABLE",
                    "creationTime": str(engine.started // 1000), "lastModifiedTime": str(engine.last_change(dataset, table) // 1000),
                    "schema": {"fields": [field(*column) for column in engine.columns(dataset, table)]},
                }
            case ["queries"]:
                return self.start(json.loads(self.body))
            case ["queries", job] if job in jobs and self.options.get("location") == "EU":
                if engine.meets("throttled page"):
                    return failure(503, "backendError", "Error encountered during execution.")
                return result(job, int(self.options.get("pageToken", 0)))
        return failure(404, "notFound", f"Not found: {self.route}")

    def issue_token(self, form: dict[str, str]) -> Reply:
        try:
            claims = jwt.decode(form.get("assertion", ""), open(f"{FOLDER}/login.pub").read(), ["RS256"], options={"verify_aud": False})
            assert re.search(r"auth/(bigquery|cloud-platform)", claims["scope"])
        except jwt.PyJWTError:
            return 400, {"error": "invalid_grant", "error_description": "Invalid JWT Signature."}
        return 200, {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3599}

    def listing(self, key: str, items: list[Any]) -> Reply:
        start = int(self.options.get("pageToken") or 0)
        return 200, {key: items[start:start + 2]} | ({"nextPageToken": str(start + 2)} if start + 2 < len(items) else {})

    def start(self, request: dict[str, Any]) -> Reply:
        if engine.meets("throttled query"):
            return failure(403, "rateLimitExceeded", "Exceeded rate limits: too many api requests per user per method.")
        if request.get("useLegacySql", True):
            return failure(400, "invalidQuery", "Invalid table name in legacy SQL.")
        try:
            query = engine.parse(request["query"])
            for table in query.find_all(exp.Table):
                if table.catalog != "shop-test":
                    return failure(404, "notFound", f"Not found: Table {table.sql('bigquery')}")
            jobs[job := secrets.token_hex(8)] = engine.select(query, lambda micros: micros)
        except (duckdb.Error, sqlglot.errors.SqlglotError) as error:
            return failure(400, "invalidQuery", str(error))
        return result(job, 0)


serve(BigQuery, tls=False)
