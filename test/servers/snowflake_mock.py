"""Stands in for Snowflake under its Go driver: logins, sessions, polling, chunks, throttling and errors.

usage: snowflake_mock.py FOLDER PORT
"""

import json
import os
import re
import secrets
from typing import Any

import duckdb
import jwt
import sqlglot
from sqlglot import exp

from service import FOLDER, PORT, Engine, Handler, Reply, serve

CHUNK_ROWS = 7000
TYPES = {
    "BOOLEAN": "BOOLEAN", "DOUBLE": "FLOAT", "FLOAT": "FLOAT", "VARCHAR": "TEXT", "BLOB": "BINARY", "DATE": "DATE", "TIME": "TIME",
    "TIMESTAMP": "TIMESTAMP_NTZ", "TIMESTAMP_NS": "TIMESTAMP_NTZ", "TIMESTAMP WITH TIME ZONE": "TIMESTAMP_TZ", "JSON": "VARIANT",
}

engine = Engine("snowflake")
engine.db.execute("CREATE MACRO hex_encode(bytes) AS hex(bytes)")
sessions: set[str] = set()
# What a client has yet to fetch, by its path.
waiting: dict[str, Any] = {}


def folded(name: str) -> str:
    return name.upper() if re.fullmatch(r"[a-z_0-9]+", name) else name


def type_of(held: str) -> tuple[str, int | None, int | None]:
    if digits := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", held):
        return "NUMBER", int(digits[1]), int(digits[2])
    return ("NUMBER", 38, 0) if re.fullmatch(r"\w*INT(EGER)?", held) else (TYPES.get(held, "VECTOR"), None, None)


def write_catalog() -> None:
    engine.db.execute("""
        CREATE OR REPLACE TABLE history.tables (table_schema TEXT, table_name TEXT, table_type TEXT, row_count INT, bytes INT,
            retention_time INT, last_altered TIMESTAMPTZ);
        CREATE OR REPLACE TABLE history.columns (table_schema TEXT, table_name TEXT, column_name TEXT, ordinal_position INT,
            data_type TEXT, numeric_precision INT, numeric_scale INT, collation_name TEXT)""")
    for schema, table, is_view in engine.tables():
        name = [folded(schema), folded(table)]
        engine.db.execute("INSERT INTO history.tables VALUES (?, ?, ?, NULL, NULL, 1, make_timestamptz(CAST(? AS BIGINT)))",
                          [*name, "VIEW" if is_view else "BASE TABLE", engine.last_change(schema, table)])
        for place, (column, held) in enumerate(engine.columns(schema, table)):
            engine.db.execute("INSERT INTO history.columns VALUES (?, ?, ?, ?, ?, ?, ?, NULL)", [*name, folded(column), place, *type_of(held)])


def run(sql: str) -> dict[str, Any]:
    query = engine.parse(sql)
    for table in query.find_all(exp.Table):
        if table.db.lower() == "information_schema":
            write_catalog()
            table.set("db", exp.to_identifier("history"))
        elif not any((table.db, table.name) == (folded(schema), folded(name)) for schema, name, _ in engine.tables()):
            raise duckdb.Error(f"Object '{table.db}.{table.name}' does not exist or not authorized.")
    types, rows = engine.select(query, lambda nanoseconds: nanoseconds // 1000)
    described = []
    for i, held in enumerate(types):
        name, precision, scale = type_of(held)
        name = {"NUMBER": "fixed", "FLOAT": "real"}.get(name, name.lower())
        described.append({"name": f"C{i}", "type": name, "precision": precision, "scale": scale, "nullable": True})
        for row in rows:
            if row[i] is not None and name == "boolean":
                row[i] = "1" if row[i] == "true" else "0"
    chunks = []
    for start in range(CHUNK_ROWS, len(rows), CHUNK_ROWS):
        part, path = rows[start:start + CHUNK_ROWS], "/chunks/" + secrets.token_hex(8)
        waiting[path] = json.dumps(part)[1:-1].encode()  # a chunk has no outer brackets
        chunks.append({"url": f"https://127.0.0.1:{PORT}{path}", "rowCount": len(part), "uncompressedSize": len(waiting[path])})
    return {"rowtype": described, "rowset": rows[:CHUNK_ROWS], "total": len(rows), "returned": len(rows), "chunks": chunks,
            "queryId": secrets.token_hex(8), "queryResultFormat": "json", "statementTypeId": 0x1000}


def is_genuine(login: dict[str, Any]) -> bool:
    authenticator = login.get("AUTHENTICATOR", "SNOWFLAKE")
    if authenticator == "SNOWFLAKE_JWT":
        try:
            claims = jwt.decode(login["TOKEN"], open(f"{FOLDER}/login.pub").read(), ["RS256"])
        except jwt.PyJWTError:
            return False
        return claims["sub"] == "SHOP-TEST.CAIRN" and claims["iss"].startswith("SHOP-TEST.CAIRN.SHA256:")
    return login.get("PASSWORD" if authenticator == "SNOWFLAKE" else "TOKEN") == f"{authenticator}-{os.environ['SECRET']}"


def success(data: Any) -> Reply:
    return 200, {"success": True, "data": data}


def failure(code: str, message: str) -> Reply:
    return 200, {"success": False, "code": code, "message": message, "data": {"sqlState": "42000"}}


class Snowflake(Handler):
    def answer(self) -> Reply:
        if self.route == "/admin":
            return engine.administer(self.body.decode())
        if self.route.startswith("/chunks/"):
            return (503, b"") if engine.meets("throttled page") else (200, b"[" if engine.meets("broken page") else waiting.pop(self.route))
        if self.route == "/session/v1/login-request":
            login = json.loads(self.body)["data"]
            if not is_genuine(login):
                return failure("390100", f"Incorrect username or password was specified: {login.get('TOKEN')}")
            sessions.add(token := secrets.token_hex(8))
            return success({"token": token, "masterToken": "master", "sessionId": 1, "parameters": []})
        if self.route == "/session/token-request":
            sessions.add(token := secrets.token_hex(8))
            return success({"sessionToken": token, "masterToken": "master", "sessionId": 1})
        token = self.headers.get("Authorization", "").removeprefix("Snowflake Token=").strip('"')
        if self.route == "/queries/v1/query-request" and engine.meets("expired token"):
            sessions.discard(token)
        if token not in sessions:
            return failure("390112", "Your session has expired. Please login again.")
        if self.route in waiting:
            return success(waiting.pop(self.route))
        if self.route != "/queries/v1/query-request":
            return success({})
        if engine.meets("throttled query"):
            return 429, b""
        try:
            result = run(json.loads(self.body)["sqlText"])
        except (duckdb.Error, sqlglot.errors.SqlglotError) as error:
            return failure("001003", f"SQL compilation error: {error}")
        if not engine.meets("slow query"):
            return success(result)
        waiting[path := f"/queries/{result['queryId']}/result"] = result
        return 200, {"success": True, "code": "333334", "data": {"queryId": result["queryId"], "getResultUrl": path}}


serve(Snowflake)
