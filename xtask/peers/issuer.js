// A strict authorization server on oidc-provider, with its own pages for login and consent.
import process from "node:process";
import Provider from "oidc-provider";

const port = Number(process.env.PORT);
const scope = "desk:read desk:write";

new Provider(`http://127.0.0.1:${port}`, {
  scopes: ["openid", "offline_access", ...scope.split(" ")],
  clients: [
    { client_id: "machine", client_secret: "fake-secret", grant_types: ["client_credentials"], response_types: [], redirect_uris: [] },
    {
      client_id: "proxy",
      client_secret: "fake-secret",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: [process.env.PROXY_CALLBACK ?? "http://127.0.0.1/unused"],
    },
  ],
  issueRefreshToken: () => true,
  features: {
    clientCredentials: { enabled: true },
    registration: { enabled: true },
    registrationManagement: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      useGrantedResource: () => true,
      getResourceServerInfo: (_, audience) => ({ scope, audience, accessTokenFormat: "jwt", accessTokenTTL: 600 }),
    },
  },
}).listen(port, "127.0.0.1");
