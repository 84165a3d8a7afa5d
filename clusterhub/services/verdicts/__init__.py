"""Judging tests, and what users do with the results: import, compare, baseline, trend and export."""
