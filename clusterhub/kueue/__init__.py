"""Why Kueue is not admitting a workload, worked out from Kubernetes objects held in memory."""
