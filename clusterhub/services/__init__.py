"""Each operation, written once: access check, rules and audit entry."""
