name: library
development: true
gateway:
  encoder: {folder: no-such-folder}
scopes:
  loans:read: See loans.
  fines:read: See fines.
  rota:read: See the staff rota.
  loans:write: {write: true}
roles:
  librarian: {scopes: [loans:read, fines:read, rota:read, loans:write]}
  member: {scopes: [loans:read], limited_to: [member]}
users:
  librarian: {roles: [librarian]}
  ada: {roles: [member], attributes: {member: ada}}
  visitor: {}
tool_servers:
  records: {app: harness.town:records}
agents:
  desk:
    app: harness.town:desk
    scopes: [loans:read, fines:read, loans:write]
    tool_servers: [records]
    deadline_seconds: 3
