"""Slurm, Kubernetes and Ray: what to ask them, how to read their answers, and how to hold GPUs through them."""
