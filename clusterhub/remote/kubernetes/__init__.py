"""The Kubernetes API, through the official client, as plain dictionaries."""

from clusterhub.remote.kubernetes.client import NAMESPACES, NODES, PODS, Kubernetes, Object, Resource
from clusterhub.remote.kubernetes.errors import (
    KubernetesError,
    KubernetesForbidden,
    KubernetesNotFound,
    KubernetesUnreachable,
)
from clusterhub.remote.kubernetes.kubeconfig import local_access

__all__ = [
    "NAMESPACES",
    "NODES",
    "PODS",
    "Kubernetes",
    "KubernetesError",
    "KubernetesForbidden",
    "KubernetesNotFound",
    "KubernetesUnreachable",
    "Object",
    "Resource",
    "local_access",
]
