"""Workspaces, members, accounts and tokens."""
