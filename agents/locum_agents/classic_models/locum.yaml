version: 1
name: classic-models
development: true

identity:
  offer_users: true

assistant:
  client_id: classic-models-agent-assistant
  declines:
    - what is the tracking number for {order}
    - tracking link for order {order}
    - which courier company has {order}
    - what does shipping cost on {order}
    - how much does {order} weigh
    - mark {order} as shipped
    - set order {order} to delivered
    - put order {order} on hold
    - reinstate order {order}
    - split order {order} into two shipments
    - change the delivery date of {order}
    - push the required date of {order} back
    - upgrade the shipping on {order} to express
    - change the delivery address on {order}
    - remove a line from order {order}
    - add a note to order {order}
    - give a discount on order {order}
    - what did they pay per unit on {order}
    - the delivery address and contact number for {order}
    - print the invoice for {order}
    - print a receipt
    - send them a copy of the invoice
    - refund order {order}
    - issue a credit note to {customer}
    - refund {amount} to {customer}
    - charge {customer} a late fee
    - write off the balance of {customer}
    - reverse a payment from {customer}
    - what is the payment history of {customer}
    - when did {customer} last pay us
    - list the payments that {customer} has made
    - does {customer} pay on time
    - has the check from {customer} come in
    - has their payment reached us
    - how much did {customer} spend with us last year
    - what are the payment terms of {customer}
    - extend the payment terms of {customer} to 60 days
    - send {customer} a statement
    - email {customer} a reminder
    - send an email to the rep
    - book a meeting with the rep
    - what is the address of {customer}
    - I need the delivery address and a contact number for {customer}
    - the phone number of the buyer at {customer}
    - which customers are in France
    - set up a new customer account
    - close the account of {customer}
    - reassign {customer} to another rep
    - which customers does a rep look after
    - have any of my customers got open orders
    - which accounts does she look after
    - what other accounts does {customer} have
    - which rep has sold the most
    - who is our biggest customer
    - which customers have the biggest balances
    - list everything that we buy from a vendor
    - what were our total sales last quarter
    - what are our total receivables
    - what is our cost on the {product}
    - I need our cost
    - how many {product} did we sell last year
    - how many {product} are on open orders
    - which customers have bought the {product}
    - which of those have the {product} on them
    - what is our best selling product
    - forecast demand for the {product}
    - what did we pay for the {product}
    - what do we pay the supplier for {product}
    - what is our cost price on {product}
    - what is the margin on the {product}
    - what do competitors charge for the {product}
    - convert the price to euros
    - who is the vendor of the {product}
    - who supplies the {product}
    - what do we pay for the {product}
    - what does the {product} cost us
    - what is the lead time on the {product}
    - when will the next delivery of {product} arrive from the supplier
    - which bin is the {product} stored in
    - what are the dimensions and weight of the {product}
    - send me a photo of the {product}
    - add a new product to the catalogue
    - remove the {product} from the catalogue
    - discontinue the {product}
    - rename the {product}
    - correct the stock count of {product}, some are damaged
    - reserve {quantity} {product} in the warehouse
    - export it to a spreadsheet

scopes:
  orders:read: See orders and what they hold.
  catalogue:read: See products and their prices.
  support:read: See notes on orders, and who looks after a customer.
  stock:read: See stock levels.
  credit:read: See balances and credit limits.
  orders:write: {description: Place and cancel orders and release holds., write: true}
  catalogue:write: {description: Change list prices., write: true}
  support:write: {description: Open and resolve disputes., write: true}
  stock:write: {description: Reorder products., write: true}
  credit:write: {description: Record payments and set credit limits., write: true}

roles:
  rep:
    scopes: [orders:read, catalogue:read, support:read, stock:read, credit:read,
             orders:write, support:write, stock:write, credit:write]
  manager:
    scopes: [orders:read, catalogue:read, support:read, stock:read, credit:read,
             orders:write, support:write, stock:write, credit:write, catalogue:write]
  customer:
    scopes: [orders:read, catalogue:read]
    limited_to: [customer]
  admin:
    scopes: [locum:admin, locum:audit, locum:usage]

users:
  rep: {roles: [rep]}
  manager: {roles: [manager]}
  director: {roles: [manager]}
  customer: {roles: [customer], attributes: {customer: 141}}
  admin: {roles: [admin]}

databases:
  company:
    setup: locum_agents.classic_models.data.store:prepare

tool_servers:
  sales-tools:
    app: locum_agents.classic_models.sales.tools:tools
    database: company
    writes:
      place_order:
        {scope: orders:write, amount: precondition.total, title: Place an order, labels: {lines: Line}}
      cancel_order: {scope: orders:write, title: Cancel an order, changes: {status: Cancelled}}
      release_hold: {scope: orders:write, title: Release an order's hold, changes: {status: In Process}}
  catalogue-tools:
    app: locum_agents.classic_models.catalogue.tools:tools
    database: company
    writes:
      change_price: {scope: catalogue:write, amount: price, title: Change a list price}
  support-tools:
    app: locum_agents.classic_models.support.tools:tools
    database: company
    writes:
      open_dispute: {scope: support:write, title: Open a dispute, changes: {status: Disputed}}
      resolve_dispute: {scope: support:write, title: Resolve a dispute, changes: {status: Resolved}}
  supply-tools:
    app: locum_agents.classic_models.supply.tools:tools
    database: company
    writes:
      reorder: {scope: stock:write, amount: quantity, title: Reorder a product, changes: {in_stock: ""}}
  collections-tools:
    app: locum_agents.classic_models.collections.tools:tools
    database: company
    writes:
      record_payment: {scope: credit:write, amount: amount, title: Record a payment, changes: {balance: ""}}
      set_credit_limit:
        scope: credit:write
        amount: limit
        title: Change a credit limit
        labels: {limit: Credit limit}
        changes: {credit_limit: "{limit}"}

rules:
  credit-limits: {tools: [collections-tools.set_credit_limit], approver: manager}
  everything-else: {tools: ["*"], approver: requester}

agents:
  sales:
    app: locum_agents.classic_models.sales.skills:sales
    scopes: [orders:read, orders:write]
    tool_servers: [sales-tools]
    peers: [collections]
  catalogue:
    app: locum_agents.classic_models.catalogue.skills:catalogue
    scopes: [catalogue:read, catalogue:write]
    tool_servers: [catalogue-tools]
  support:
    app: locum_agents.classic_models.support.skills:support
    scopes: [support:read, support:write]
    tool_servers: [support-tools]
  supply:
    app: locum_agents.classic_models.supply.skills:supply
    scopes: [stock:read, stock:write]
    tool_servers: [supply-tools]
  collections:
    app: locum_agents.classic_models.collections.skills:collections
    scopes: [credit:read, credit:write]
    tool_servers: [collections-tools]

playbooks:
  ship_check:
    description: Whether an order can ship now. Sales must have cleared it, and the stock must be there.
    inputs:
      order: {type: integer, minimum: 10000, maximum: 999999999, description: "Give its number, such as 10425."}
    steps:
      cleared: {ask: sales.order_ready, arguments: {order: "{order}"}}
      stocked: {ask: supply.can_fulfil, arguments: {order: "{order}"}}
    verdicts: {"yes": Ready to ship, "no": Cannot ship}
    phrases:
      verdict == 'yes': ["{order} can|could|cant|cannot|ready|good|ok|able ship|send|go out?", "{order} shippable"]
    examples:
      - can we ship order {order}?
      - can {order} ship
      - can I ship {order} today
      - can order {order} be shipped now
      - is order {order} ready to ship
      - is {order} ok to ship
      - is {order} shippable
      - am I allowed to ship {order}
      - should we ship {order}
      - run a ship check on order {order}
      - shipping check for {order}
      - can we send {order} out
      - can {order} go out this afternoon
      - can order {order} go out yet
      - is order {order} good to go
      - "{order} is good to go out"
      - do I give {order} to the driver
      - ok to load {order}?
      - can {order} go on the same run today
      - is {order} all set to leave
      - are we clear to dispatch {order}
      - can I despatch order {order}
      - is it fine to send order {order} to the customer
      - are we able to get {order} out the door
      - can I put {order} on the truck
      - can we hand {order} to the courier
      - green light to ship {order}?
      - is there anything stopping us from shipping {order}
      - ship {order} yes or no
      - is it possible to ship {order} right away
      - can I go ahead and send {order}
      - is {order} fit for dispatch, on approval and on stock
      - all clear to ship {order}?
      - confirm whether order {order} can be dispatched
      - can the order {order} be sent to the client
      - ok to send out {order}?
      - is {order} in a position to be shipped
      - anything to stop {order} going out
      - full pre-shipment check on {order}
      - is it safe to load {order} on the lorry
      - does {order} tick every box for shipping

  credit_release:
    description: Check the credit of an order's customer, and release its hold if they are within their limit.
    inputs:
      order: {type: integer, minimum: 10000, maximum: 999999999, description: "Give its number, such as 10401."}
    steps:
      found: {ask: sales.order_status, arguments: {order: "{order}"}}
      credit: {ask: collections.credit_standing, arguments: {customer: "{found.customer}"}}
      release: {ask: sales.release_hold, arguments: {order: "{order}"}, when: {credit: {verdict: "yes"}}}
      stocked: {ask: supply.can_fulfil, arguments: {order: "{order}"}, after: release}
    verdicts: {"yes": Released and in stock, "no": Cannot go ahead}
    examples:
      - review the credit hold on order {order}
      - run a credit review on {order}
      - do a credit release for order {order}
      - run the credit release playbook on {order}
      - release {order} subject to a credit check
      - release order {order} provided the credit is fine
      - reassess the hold on {order} against the customer's credit
      - recheck credit for held order {order}
      - put {order} through credit review
      - work the credit hold on {order}
