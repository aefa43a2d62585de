"""FastMCP behind fixed tokens, or with CONSENT as an OAuth proxy in front of ISSUER."""

import os

from fastmcp import FastMCP
from fastmcp.server.auth import AuthProvider, OAuthProxy
from fastmcp.server.auth.providers.jwt import JWTVerifier, StaticTokenVerifier

PORT = int(os.environ["PORT"])
ISSUER = os.environ["ISSUER"]


def provider() -> AuthProvider:
    if "CONSENT" not in os.environ:
        usual: dict[str, object] = {"client_id": "any", "scopes": ["desk:read"]}
        tokens = {"fake-own": usual, "fake-expired": {**usual, "expires_at": 1}, "fake-narrow": {**usual, "scopes": []}}
        tokens["fake-second"] = {**usual, "client_id": "second"}
        return StaticTokenVerifier(tokens, required_scopes=["desk:read"])
    return OAuthProxy(
        upstream_authorization_endpoint=f"{ISSUER}/auth",
        upstream_token_endpoint=f"{ISSUER}/token",
        upstream_client_id="proxy",
        upstream_client_secret="fake-secret",
        token_verifier=JWTVerifier(jwks_uri=f"{ISSUER}/jwks", issuer=ISSUER, required_scopes=["desk:read"]),
        base_url=f"http://127.0.0.1:{PORT}",
        require_authorization_consent=os.environ["CONSENT"] == "on",
    )


server = FastMCP("desk", auth=provider())


@server.tool
def count_tickets() -> int:
    """Counts the open tickets."""
    return 0


@server.tool
def read_report() -> str:
    """Throws."""
    raise OSError("cannot open /var/lib/desk/report.db")


@server.resource("desk://queue")
def queue() -> str:
    """The open tickets."""
    return ""


server.run(transport="http", host="127.0.0.1", port=PORT, show_banner=False)
