"""The demo estate: Classic Models, a wholesaler of scale models."""
