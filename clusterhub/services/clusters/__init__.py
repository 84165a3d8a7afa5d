"""The inventory: clusters, standalone instances and their nodes."""
