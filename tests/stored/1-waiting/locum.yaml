# With estate.backup, this is an estate of format 1 whose threads are in the middle of something. Neither file is ever
# changed. Its approvals were given a hundred years to run before the backup was made.
name: waiting
development: true
retention: {tasks_days: null}
gateway: {encoder: {folder: no-such-folder}}
assistant: {routing: matcher}
scopes: {accounts:read: See accounts., accounts:write: {write: true}}
roles:
  clerk: {scopes: [accounts:read, accounts:write]}
users: {ada: {roles: [clerk]}}
databases: {books: {setup: harness.bank:prepare}}
tool_servers:
  vault:
    app: harness.bank:vault
    database: books
    writes: {deposit: {scope: accounts:write}, freeze: {scope: accounts:write}}
rules: {all: {tools: ["*"], approver: requester}}
agents:
  teller: {app: harness.bank:teller, scopes: [accounts:read, accounts:write], tool_servers: [vault]}
  adviser: {app: harness.advice:adviser, scopes: [accounts:read, accounts:write], tool_servers: [vault]}
  porter: {app: harness.advice:porter, scopes: [accounts:read]}
playbooks:
  match_funds:
    description: Make a deposit, and match it in the reserve.
    examples: ["match funds for {account}", "run fund matching on {account}"]
    inputs: {account: {type: integer, minimum: 7000}}
    steps:
      first-half: {ask: teller.pay_in, arguments: {account: "{account}", amount: "3"}}
      matched:
        ask: teller.pay_in
        arguments: {account: 7900, amount: "{first-half.amount}"}
        when: {first-half: {reason: executed, facts: {amount: "3"}}}
      undone: {ask: teller.read_note, arguments: {account: "{account}"}, when: {first-half: {reason: rejected}}}
  visit:
    description: Find a door, and then count coins.
    examples: ["arrange a visit", "book my visit"]
    steps:
      way: {ask: porter.door, arguments: {door: any}}
      state: {ask: teller.read_note, arguments: {account: 7005}, after: way}
