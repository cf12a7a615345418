// A company's OpenID provider, at which any password will do. Usage: node provider.mjs PORT REDIRECT_URI PEOPLE
// PEOPLE is a folder with each account's claims in SUB.json.
import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const [port, redirect, people] = process.argv.slice(2);
new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "locum", client_secret: "the provider's secret", redirect_uris: [redirect], backchannel_logout_uri: redirect.replace(/callback$/, "logout"), backchannel_logout_session_required: true }],
  features: { backchannelLogout: { enabled: true } },
  // Its own dispatcher refuses loopback, which is where the estate runs.
  fetch: (url, { dispatcher, ...options }) => fetch(url, options),
  claims: { openid: ["sub"], profile: ["nickname", "name", "groups", "bank"] },
  pkce: { required: () => true },
  findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync(`${people}/${sub}.json`)) }) }),
}).listen(Number(port), "127.0.0.1");
