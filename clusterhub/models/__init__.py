"""What the hub stores. Every module here is loaded, so a new model needs no entry in a list."""

from clusterhub.discovery import modules_of
from clusterhub.models.access import AuditEntry, Environment, Invitation, LoginAttempt, Member, Role, Token, Workspace
from clusterhub.models.clusters import Cluster, ClusterStatus, Gateway, Node, NodeStatus
from clusterhub.models.runs import Chore, Run, RunEvent, RunKind, RunStatus, Worker

modules_of(__name__)

__all__ = [
    "AuditEntry",
    "Chore",
    "Cluster",
    "ClusterStatus",
    "Environment",
    "Gateway",
    "Invitation",
    "LoginAttempt",
    "Member",
    "Node",
    "NodeStatus",
    "Role",
    "Run",
    "RunEvent",
    "RunKind",
    "RunStatus",
    "Token",
    "Worker",
    "Workspace",
]
