"""The search for slow nodes, run on a real cluster."""
