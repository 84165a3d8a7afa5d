"""What a simulated node is made of, and what is wrong with it."""

import hashlib
import uuid
from dataclasses import dataclass
from typing import Literal

GPU_NAME = "NVIDIA H100 80GB HBM3"
GPU_MEMORY_MIB = 81559
NVLINKS = 18
_GPU_BUSES = (0x19, 0x3B, 0x4C, 0x5D, 0x9B, 0xBB, 0xCB, 0xDB)

Failure = Literal["none", "socket_fallback", "no_gpudirect", "memlock", "no_mpi", "no_ssh", "wrong_values", "hang"]


@dataclass(frozen=True)
class Machine:
    """By default a healthy, idle 8 x H100 node with one 400G InfiniBand rail for each GPU.

    Tuples hold the indexes of the GPUs or rails that are in that state.
    """

    name: str

    up: bool = True
    host_key_serial: int = 0  # Another number gives another host key.

    gpus: int = 8
    driver: str = "580.105.08"
    nvidia_smi: Literal["ok", "hung", "no_driver"] = "ok"
    busy_gpus: tuple[int, ...] = ()
    hot_gpus: tuple[int, ...] = ()  # In thermal slowdown.
    ecc_gpus: tuple[int, ...] = ()  # One uncorrectable error for each time that the index appears.
    replaced_gpus: tuple[int, ...] = ()  # With a new UUID and serial.
    xids: tuple[tuple[int, int], ...] = ()  # (GPU, code), oldest first.
    kernel_log_readable: bool = True

    rails: int = 8
    ethernet_gbit: int = 100
    down_rails: tuple[int, ...] = ()
    half_rate_rails: tuple[int, ...] = ()  # The port admits it.
    weak_rails: tuple[int, ...] = ()  # As slow, but the port claims its full rate and only counts errors.
    flapped_rails: tuple[int, ...] = ()  # One loss of link for each time that the index appears.

    # These show only under load, so only a measurement finds them.
    overheating_gpus: tuple[int, ...] = ()  # Each launch adds to their time in thermal slowdown.
    network_speed: float = 1.0
    nvlink_speed: float = 1.0
    switch: int = 0  # Traffic between two switches runs at half speed.
    spine_speed: float = 1.0  # Felt only by launches on eight nodes or more.

    failure: Failure = "none"  # What goes wrong in a launch that includes this node.

    @property
    def kernel_module(self) -> str:
        return f"NVIDIA UNIX Open Kernel Module for x86_64  {self.driver}  Release Build"

    def bus(self, gpu: int) -> int:
        return _GPU_BUSES[gpu]

    def gpu_uuid(self, gpu: int) -> str:
        return f"GPU-{uuid.UUID(bytes=self._identity(gpu)[:16], version=4)}"

    def gpu_serial(self, gpu: int) -> str:
        return f"165{int.from_bytes(self._identity(gpu)[16:24]) % 10**10:010d}"

    def rail_gbit(self, rail: int) -> int:
        """The rate that the port reports while it is up."""
        return 200 if rail in self.half_rate_rails else 400

    def rail_gb_s(self, rail: int) -> float:
        """What the rail really carries."""
        if rail in self.down_rails:
            return 0
        return self.rail_gbit(rail) / 8 * self.network_speed * (0.5 if rail in self.weak_rails else 1)

    def _identity(self, gpu: int) -> bytes:
        """Derived from the name, so that a restarted lab has the same hardware."""
        return hashlib.sha256(f"{self.name}/{gpu}/{self.replaced_gpus.count(gpu)}".encode()).digest()
