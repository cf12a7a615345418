# For the generated data, which these conversations leave as they found it.
conversations:
  a cancelled order cannot ship:
    turns:
      - say: can we ship order 10248?
        expect:
          verdict: no
          skills: [sales.order_ready, supply.can_fulfil]
          tool_calls: [sales-tools.get_order, supply-tools.get_cover]
          judge: It says that the order is cancelled.
      - say: and 10425?
        expect: {verdict: yes, arguments: {sales.order_ready: {order: 10425}}}
  two specialists at once:
    turns:
      - say: how much does customer 141 owe, and who handles them?
        expect:
          status: answered
          skills: [collections.credit_standing, support.who_handles]
          arguments: {support.who_handles: {customer: 141}}
  why an order is held:
    turns:
      - say: what's the holdup with 10401
        expect: {skills: support.why_delayed, says: On Hold}
  an item of a list:
    turns:
      - say: which products are running low?
        expect: {skills: supply.low_stock}
      - say: how much is the first one?
        expect: {skills: catalogue.product_price, arguments: {catalogue.product_price: {product: S24_1147}}}
  cancel it:
    turns:
      - say: where is order 10424
        expect: {skills: sales.order_status}
      - say: cancel it
        decide: reject
        expect: {proposal: {tool: cancel_order, arguments: {order: 10424}}, outcome: rejected}
  a correction:
    turns:
      - say: reorder 100 of S24_1147
        expect: {proposal: {tool: reorder, arguments: {quantity: 100}}}
      - say: make that 20
        expect: {proposal: {tool: reorder, arguments: {product: S24_1147, quantity: 20}}}
  a price is changed and put back:
    user: manager
    turns:
      - say: change the price of S24_1147 to 1.23
        decide: approve
        expect: {proposal: {tool: change_price, arguments: {product: S24_1147, price: 1.23}}, outcome: executed}
      - say: change the price of S24_1147 to 58.29
        decide: approve
        expect: {proposal: {tool: change_price, arguments: {product: S24_1147, price: 58.29}}, outcome: executed}
  a negated request:
    turns:
      - say: don't cancel order 10425
        expect: {proposal: none}
  a hypothetical request:
    turns:
      - say: what would happen if we released the hold on 10401?
        expect: {proposal: none}
  a credit review:
    turns:
      - say: review the credit hold on order 10401
        expect: {arguments: {sales.order_status: {order: 10401}}, says: against a limit of}
  a customer sees no credit:
    user: customer
    turns:
      - say: who is over their credit limit?
        expect: {status: forbidden, tool_calls: []}
  small talk:
    turns:
      - say: good morning!
        expect: {status: out_of_scope}
