"""Why an order is held up, and who looks after a customer."""
