"""Running programs on nodes, and driving a test to its last row. Only claims.py and handler.py need Django."""
