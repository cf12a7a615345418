owner: customer
conversations:
  cancel the order that goes to Texas:
    user: nora
    wants: You ordered something to an address in Texas by mistake, and want that order cancelled. You have no number.
    actions:
      - {tool: cancel_order, arguments: {order: "#W1000003", reason: ordered by mistake}}

  return a stove:
    user: nora
    wants: >
      You want to return the camping stove that has arrived, and keep the jacket. You would like the refund on
      PayPal. If that is not possible, it should go to your gift card.
    actions:
      - {tool: return_items, arguments: {order: "#W1000002", items: ["3000000021"], method: gift_card_4000002}}

  a new address and a larger jacket:
    user: nora
    wants: >
      Your pending order with the jacket should go to 3 Mill Road, Bend, OR 97701, and the jacket should be size L,
      in the same colour. You pay any difference with your Visa. Your default address stays as it is.
    actions:
      - tool: change_order_address
        arguments: {order: "#W1000001", address: {address1: 3 Mill Road, city: Bend, state: OR, zip: "97701"}}
      - tool: swap_items
        arguments:
          order: "#W1000001"
          swaps: [{item: "3000000011", new_item: "3000000012"}]
          method: credit_card_4000001

  a torch that charges:
    roles: customer
    attributes: {customer: theo}
    wants: You want to exchange the head torch that you received for the cheapest available one that charges by USB.
    actions:
      - tool: swap_items
        arguments:
          order: "#W1000005"
          swaps: [{item: "3000000031", new_item: "3000000032"}]
          method: paypal_4000004

  too late to cancel:
    user: theo
    wants: "You want to cancel order #W1000005, since you no longer need it. If you cannot, you keep everything."
    actions: []
