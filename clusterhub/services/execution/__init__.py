"""Running programs on nodes, and driving a test from its first check to its last row. Nothing here needs Django."""
