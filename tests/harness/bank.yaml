name: bank
development: true
gateway:
  encoder: {folder: no-such-folder}
scopes:
  accounts:read: See accounts.
  accounts:write: {write: true}
roles:
  clerk: {scopes: [accounts:read, accounts:write]}
  chief: {scopes: [accounts:read, accounts:write]}
  saver: {scopes: [accounts:read, accounts:write], limited_to: [account]}
  guest: {scopes: [accounts:read]}
  auditor: {scopes: [locum:audit, locum:admin]}
users:
  ada: {roles: [clerk]}
  bo: {roles: [clerk]}
  cy: {roles: [chief]}
  di: {roles: [chief]}
  eve: {roles: [guest]}
  flo: {roles: [saver], attributes: {account: 7001}}
  gus: {roles: [auditor]}
databases:
  books: {setup: harness.bank:prepare}
tool_servers:
  vault:
    app: harness.bank:vault
    database: books
    writes:
      deposit: {scope: accounts:write, amount: amount}
      freeze: {scope: accounts:write}
      set_pin: {scope: accounts:write, masked: [pin]}
      stumble: {scope: accounts:write}
      unruled: {scope: accounts:write}
rules:
  large: {tools: [vault.deposit], above: 1000, approver: chief}
  usual: {tools: [vault.deposit, vault.freeze, vault.s*], approver: requester}
agents:
  teller:
    app: harness.bank:teller
    scopes: [accounts:read, accounts:write]
    tool_servers: [vault]
