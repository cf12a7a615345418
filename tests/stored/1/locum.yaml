# With estate.backup, this is an estate as format 1 stores it. Neither file is ever changed.
name: stored
development: true
retention: {tasks_days: null}
scopes: {accounts:read: See accounts., accounts:write: {write: true}}
roles:
  clerk: {scopes: [accounts:read, accounts:write]}
  admin: {scopes: [locum:admin, locum:audit, locum:usage]}
users: {ada: {roles: [clerk]}, gus: {roles: [admin]}}
databases: {books: {setup: harness.bank:prepare}}
tool_servers:
  vault: {app: harness.bank:vault, database: books, writes: {deposit: {scope: accounts:write}}}
rules: {all: {tools: ["*"], approver: requester}}
agents:
  teller: {app: harness.bank:teller, scopes: [accounts:read, accounts:write], tool_servers: [vault]}
