from dataclasses import dataclass, field


@dataclass(frozen=True)
class Target:
    """A machine and how to log in to it. Only equal targets share a connection."""

    host: str
    port: int | None = None
    user: str | None = None
    private_keys: tuple[str, ...] = field(default=(), repr=False)
    hub_account: bool = False
    """Allows the agent, ~/.ssh/config, key files and known_hosts of the account that the hub runs as."""
    host_key: str | None = None
    """The pinned key, as `type base64`. No other key is accepted."""
    trust_new_key: bool = False
    """Accepts a host whose key is neither pinned nor known. The caller then pins the key that it gets back."""
    jump: "Target | None" = None

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
