"""Who is registered: clients, users, and the agents' skills."""
