"""Programs that run on the nodes, on their own Python."""
