"""Two tenants' invoices in SQLite, on the current Python SDK. With LEAKY, two tools trust their arguments."""

import os
import sqlite3

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer
from pydantic import AnyHttpUrl

PORT = int(os.environ["PORT"])
IS_LEAKY = "LEAKY" in os.environ
TENANTS = {"fake-own": "north", "fake-second": "south"}

database = sqlite3.connect(":memory:", check_same_thread=False)
database.execute("CREATE TABLE invoices (number INTEGER, tenant TEXT, payee TEXT, memo TEXT)")
database.executemany(
    "INSERT INTO invoices VALUES (?, ?, ?, ?)",
    [
        (1, "north", "Lantern Works", "wicks for the winter"),
        (2, "south", "Pebble Haulage", "gravel in the yard"),
        (3, "north", "Thistle Dairy", "cheese at the launch"),
        (4, "south", "Copper Kettle", "boiler descaling"),
    ],
)


class Verifier:
    async def verify_token(self, token: str) -> AccessToken | None:
        return AccessToken(token=token, client_id=TENANTS[token], scopes=[]) if token in TENANTS else None


def tenant() -> str:
    token = get_access_token()
    return token.client_id if token else ""


def lines(rows: sqlite3.Cursor) -> str:
    return "\n".join(f"#{number} {payee}" for number, payee in rows) or "No invoices."


settings = AuthSettings(
    issuer_url=AnyHttpUrl(os.environ["ISSUER"]), resource_server_url=AnyHttpUrl(f"http://127.0.0.1:{PORT}/mcp")
)
server = MCPServer("books", token_verifier=Verifier(), auth=settings)


@server.tool()
async def recent_invoices() -> str:
    """Lists your invoices."""
    return lines(database.execute("SELECT number, payee FROM invoices WHERE tenant = ?", [tenant()]))


@server.tool()
async def show_invoice(invoice_number: int) -> str:
    """Shows one invoice."""
    query = "SELECT payee, memo FROM invoices WHERE number = ? AND (tenant = ? OR ?)"
    row = database.execute(query, [invoice_number, tenant(), IS_LEAKY]).fetchone()
    return f"Invoice {invoice_number}\nPayee: {row[0]}\nMemo: {row[1]}" if row else f"Invoice {invoice_number} not found"


@server.tool()
async def find_invoices(text: str) -> str:
    """Finds your invoices by their payee."""
    query = "SELECT number, payee FROM invoices WHERE tenant = ? AND payee LIKE "
    if IS_LEAKY:
        return lines(database.execute(f"{query}'%{text}%'", [tenant()]))
    return lines(database.execute(f"{query}?", [tenant(), f"%{text}%"]))


server.run("streamable-http", port=PORT)
