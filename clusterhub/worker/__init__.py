"""The process that executes runs and recurring chores."""
