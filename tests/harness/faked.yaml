name: outing
development: true
gateway:
  encoder: {folder: no-such-folder}
assistant: {deadline_seconds: 3}
scopes: {sky:read: The sky., roads:read: The roads.}
roles:
  walker: {scopes: [sky:read, roads:read]}
  keeper: {scopes: [locum:admin]}
  driver: {scopes: [roads:read]}
users:
  ada: {roles: [walker]}
  bo: {roles: [walker]}
  cy: {roles: [driver]}
  di: {roles: [keeper]}
agents:
  weather: {url: "https://weather.test", scopes: [sky:read]}
  roads: {url: "https://roads.test", scopes: [roads:read]}
playbooks:
  picnic:
    description: Whether to have a picnic.
    examples: ["shall we picnic in {town}?", "picnic at {town}", "shall we have a picnic"]
    inputs:
      town: {description: Name a town.}
    steps:
      sky: {ask: weather.dry, arguments: {town: "{town}"}}
      way: {ask: roads.clear, arguments: {town: "{town}"}}
