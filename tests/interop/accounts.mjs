// An outside system's authorization server, at which any password will do. Usage: node accounts.mjs PORT REDIRECT_URI
// A refresh token is good once, and one that is used again ends its whole grant.
import Provider from "oidc-provider";

const [port, redirect] = process.argv.slice(2);
new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "locum", client_secret: "its secret: 100%", redirect_uris: [redirect], grant_types: ["authorization_code", "refresh_token"] }],
  scopes: ["openid", "offline_access", "notes"],
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_context, audience) => ({ scope: "notes", audience, accessTokenFormat: "jwt" }) },
  },
  pkce: { required: () => true },
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
}).listen(Number(port), "127.0.0.1");
