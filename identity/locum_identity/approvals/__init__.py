"""Approvals: an agent files an action, a person decides, and the agent redeems the decision."""
