from clusterhub.errors import Unreachable
from clusterhub.models import Cluster, Node


def has_ssh(cluster: Cluster, node: Node) -> bool:
    return True


def no_ssh(cluster: Cluster) -> Unreachable:
    return Unreachable(f"The hub has no SSH access to the nodes of {cluster.name}.", code="ssh_not_configured")
