"""Kubernetes objects as the API sends them: plain dicts with camelCase keys."""

from clusterhub.schedulers.kubernetes.resources import Object, pod_requests, quantity, tolerates

__all__ = ["Object", "pod_requests", "quantity", "tolerates"]
