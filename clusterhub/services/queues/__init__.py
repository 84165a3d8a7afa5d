"""Kueue: explanations of a cluster's queues or of uploaded files, and debugging bundles."""
