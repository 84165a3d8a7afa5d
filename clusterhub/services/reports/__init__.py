"""Acceptance runs, and the report that a user sends to a vendor."""
