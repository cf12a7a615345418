"""The identity service: who may act for whom, and which skills exist."""
