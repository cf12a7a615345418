// A company's OpenID provider, at which any password will do. Usage: node provider.mjs PORT REDIRECT_URI
import Provider from "oidc-provider";

const [port, redirect] = process.argv.slice(2);
const people = {
  "u-1": { nickname: "ivy", name: "Ivy", groups: ["tellers", "choir"] },
  "u-2": { nickname: "jo", groups: ["savers"], bank: { account: 7001 } },
  "u-3": { nickname: "gus", groups: ["tellers"] },
  "u-4": { nickname: "ivy", groups: ["tellers"] },
  "u-5": { nickname: "kit", groups: ["savers"] },
};
new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "locum", client_secret: "the provider's secret", redirect_uris: [redirect] }],
  claims: { openid: ["sub"], profile: ["nickname", "name", "groups", "bank"] },
  pkce: { required: () => true },
  findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
}).listen(Number(port), "127.0.0.1");
