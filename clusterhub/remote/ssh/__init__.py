"""Commands on other machines, over pooled SSH connections."""

from clusterhub.remote.ssh.errors import SshError
from clusterhub.remote.ssh.keys import check_private_key, fingerprint, generate_key
from clusterhub.remote.ssh.parallel import fan_out
from clusterhub.remote.ssh.pool import close_all
from clusterhub.remote.ssh.process import Output, Process
from clusterhub.remote.ssh.shell import Completed, Shell
from clusterhub.remote.ssh.target import Target

__all__ = [
    "Completed",
    "Output",
    "Process",
    "Shell",
    "SshError",
    "Target",
    "check_private_key",
    "close_all",
    "fan_out",
    "fingerprint",
    "generate_key",
]
