"""Asking a cluster's schedulers, and holding GPUs through them."""
