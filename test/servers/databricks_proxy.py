"""Gives Spark's Thrift server the front of a Databricks warehouse: TLS, tokens and OAuth clients.

usage: databricks_proxy.py FOLDER PORT SPARK_PORT
"""

import base64
import os
import re
import sys
import urllib.request

from service import Handler, Reply, serve

SECRET = os.environ["SECRET"]
strays: list[str] = []


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def ask_for_columns(request: bytes) -> bytes:
    """Names Hive's protocol 10 in OpenSession. The driver names only Databricks's own, so Spark would send rows in the oldest form."""
    return re.sub(rb"(?s)\A(.{8}OpenSession.{4}\x0c\x00\x01)(\x08\x00\x01.{4})?", lambda found: found[1] + b"\x08\x00\x01\0\0\0\x09", request)


def admit_more_rows(reply: bytes) -> bytes:
    """Sets hasMoreRows on a page that is not empty. Spark never sets it, and the driver goes by it."""
    page = re.match(rb"(?s).{8}FetchResults.{18}\x02\x00\x02(\0).*?\x0f\x00\x03\x0c.{4}\x0c\x00.\x0f\x00\x01.(.{4})", reply)
    return reply[:page.start(1)] + b"\x01" + reply[page.end(1):] if page and any(page[2]) else reply


class Databricks(Handler):
    def answer(self) -> Reply:
        authorization = self.headers.get("Authorization")
        if self.route == "/admin":
            return (400, f"the driver called {strays}") if strays else (200, "")
        if self.route == "/oidc/v1/token":
            if authorization != basic("cairn", SECRET) or b"scope=all-apis" not in self.body:
                return 401, {"error": "invalid_client"}
            return 200, {"access_token": SECRET, "token_type": "Bearer", "expires_in": 3600}
        if self.route != "/sql/1.0/warehouses/test":
            if "administrator" not in self.headers.get("User-Agent", ""):
                strays.append(self.route)
            return 404, {}
        if authorization != f"Bearer {SECRET}":
            return 401, {"message": f"Invalid access token: {authorization}"}
        headers = {"Authorization": basic("cairn", "unused"), "Content-Type": "application/x-thrift"}
        request = urllib.request.Request(f"http://127.0.0.1:{sys.argv[3]}/cliservice", ask_for_columns(self.body), headers)
        with urllib.request.urlopen(request) as reply:
            return 200, admit_more_rows(reply.read())


serve(Databricks)
