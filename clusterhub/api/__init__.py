"""REST, under /api/v1. Each module lists the `routes` of one feature."""
