"""Reading nodes, keeping what was read, and answering from it."""
