"""Commands that need neither Django nor a database, and so start at once."""
