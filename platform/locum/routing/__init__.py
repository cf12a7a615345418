"""Match a request to skills, and fill their arguments. All it knows of a domain comes from the skills."""
