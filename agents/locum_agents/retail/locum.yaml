name: retail
development: true
identity: {offer_users: true}
scopes: {shop:read: See your orders and the products., shop:write: {description: Change your orders., write: true}}
roles:
  customer: {scopes: [shop:read, shop:write], limited_to: [customer]}
  admin: {scopes: [locum:admin, locum:audit, locum:usage]}
users: {admin: {roles: [admin]}}  # `locum demo` adds one for each customer in the database.
databases: {shop: {setup: "locum_agents.retail.seed:prepare"}}
tool_servers:
  shop-tools:
    app: locum_agents.retail.tools:tools
    database: shop
    writes: {cancel_order: &write {scope: shop:write}, return_items: *write, swap_items: *write,
             change_payment: *write, change_order_address: *write, change_default_address: *write}
rules: {own-account: {tools: ["*"], approver: requester}}
agents: {shop: {app: "locum_agents.retail.skills:shop", scopes: [shop:read, shop:write], tool_servers: [shop-tools]}}
