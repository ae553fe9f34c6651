"""What the stand-ins for cloud services share: an HTTP server, and an engine that runs a service's SQL.

The engine parses each statement with sqlglot, in the service's dialect, and runs it on DuckDB.
"""

import json
import ssl
import sys
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import duckdb
import sqlglot
from sqlglot import exp

FOLDER: str = sys.argv[1]
PORT: int = int(sys.argv[2])

Reply = tuple[int, Any]


class Handler(BaseHTTPRequestHandler):
    """Calls answer for each request, one at a time. A reply is bytes, or else is sent as JSON."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    lock = threading.Lock()
    route: str
    options: dict[str, str]
    body: bytes

    def answer(self) -> Reply:
        raise NotImplementedError

    def do_POST(self) -> None:
        address = urlsplit(self.path)
        self.route, self.options = address.path, dict(parse_qsl(address.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.lock:
            status, reply = self.answer()
        text = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/octet-stream" if isinstance(reply, bytes) else "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass


def serve(handler: type[Handler], tls: bool = True) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", PORT), handler)
    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(f"{FOLDER}/server.crt", f"{FOLDER}/server.key")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


class Engine:
    """A DuckDB database that takes another dialect, and remembers each table as it was before an INSERT."""

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect
        self.db = duckdb.connect()
        self.db.execute("ATTACH ':memory:' AS history; SET TimeZone = 'Asia/Tokyo'")
        # For each table, the microsecond of each change, and the name of its rows until then.
        self.changes: dict[str, list[tuple[int, str]]] = {}
        self.started = time.time_ns() // 1000
        # The faults that the next requests meet, one each.
        self.faults: set[str] = set()

    def meets(self, fault: str) -> bool:
        due = fault in self.faults
        self.faults.discard(fault)
        return due

    def parse(self, sql: str) -> exp.Expression:
        return sqlglot.parse_one(sql, read=self.dialect)

    def administer(self, text: str) -> Reply:
        """Takes "reset", "fault NAME", "met", "duckdb SQL", or a statement in the dialect."""
        verb, _, rest = text.partition(" ")
        try:
            if verb == "reset":
                for (name,) in self.db.execute("SELECT schema_name FROM duckdb_schemas() WHERE NOT internal AND database_name = 'memory' AND schema_name <> 'main'").fetchall():
                    self.db.execute(f"DROP SCHEMA {name} CASCADE")
                self.changes, self.started, self.faults = {}, time.time_ns() // 1000, set()
            elif verb == "fault":
                self.faults.add(rest)
            elif verb == "met" and self.faults:
                return 400, f"these faults were never met: {self.faults}"
            elif verb == "duckdb":
                self.db.execute(rest)
            elif verb != "met":
                self.change(self.parse(text))
        except (duckdb.Error, sqlglot.errors.SqlglotError) as error:
            return 400, str(error)
        return 200, ""

    def change(self, statement: exp.Expression) -> None:
        if isinstance(statement, exp.Insert):
            table, now = statement.this, time.time_ns() // 1000
            self.db.execute(f"CREATE TABLE history.t{now} AS FROM {table.sql('duckdb')}")
            self.changes.setdefault(f"{table.db}.{table.name}".lower(), []).append((now, f"t{now}"))
        self.db.execute(statement.sql("duckdb"))

    def last_change(self, schema: str, table: str) -> int:
        return self.changes.get(f"{schema}.{table}".lower(), [(self.started, "")])[-1][0]

    def tables(self) -> list[tuple[str, str, bool]]:
        """Lists each table's schema and name, and whether it is a view."""
        return self.db.execute("SELECT table_schema, table_name, table_type = 'VIEW' FROM information_schema.tables WHERE table_catalog = 'memory'").fetchall()

    def columns(self, schema: str, table: str) -> list[tuple[str, str]]:
        return [row[:2] for row in self.db.execute(f'DESCRIBE memory."{schema}"."{table}"').fetchall()]

    def select(self, query: exp.Expression, to_micros: Callable[[int], int]) -> tuple[list[str], list[list[str | None]]]:
        """Returns the DuckDB types of a result, and its rows as text."""
        for table in query.find_all(exp.Table):
            clause = table.args.pop("when", None) or table.args.pop("version", None)
            if table.catalog != "history":
                table.set("catalog", None)
            if clause:
                if (table.db.lower(), table.name.lower(), True) in self.tables():
                    raise duckdb.Error("a view has no history")
                moment = to_micros(max(int(number.name) for number in clause.find_all(exp.Literal)))
                later = [name for at, name in self.changes.get(f"{table.db}.{table.name}".lower(), []) if at > moment]
                if later:
                    table.set("this", exp.to_identifier(later[0]))
                    table.set("db", exp.to_identifier("history"))
        sql = query.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.IGNORE)
        types = [str(each) for each in self.db.sql(sql).types]
        texts = ", ".join(f"CAST(#{i + 1} AS VARCHAR)" for i in range(len(types)))
        return types, [list(row) for row in self.db.execute(f"SELECT {texts} FROM ({sql})").fetchall()]
