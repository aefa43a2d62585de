"""The current Python SDK behind fixed tokens. With STRICT, it checks their audience."""

import os

from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer
from pydantic import AnyHttpUrl

PORT = int(os.environ["PORT"])
RESOURCE = f"http://127.0.0.1:{PORT}/mcp"
CHANGES: dict[str, dict[str, object]] = {
    "fake-own": {},
    "fake-second": {"client_id": "second"},
    "fake-expired": {"expires_at": 1},
    "fake-narrow": {"scopes": []},
    "fake-other": {"resource": "https://other.invalid/mcp"},
}


class Verifier:
    async def verify_token(self, token: str) -> AccessToken | None:
        usual = AccessToken(token=token, client_id="any", scopes=["desk:read"], resource=RESOURCE)
        return usual.model_copy(update=CHANGES[token]) if token in CHANGES else None


settings = AuthSettings(
    issuer_url=AnyHttpUrl(os.environ["ISSUER"]),
    resource_server_url=AnyHttpUrl(RESOURCE),
    required_scopes=["desk:read"],
    validate_token_resource=True if "STRICT" in os.environ else None,
)
server = MCPServer("desk", token_verifier=Verifier(), auth=settings)


@server.tool()
def count_tickets() -> int:
    """Counts the open tickets."""
    return 0


@server.tool()
def read_report() -> str:
    """Throws."""
    raise OSError("cannot open /var/lib/desk/report.db")


@server.resource("desk://queue")
def queue() -> str:
    """The open tickets."""
    return ""


server.run("streamable-http", port=PORT)
