"""A bundle's table of contents."""

from typing import Literal

from pydantic import BaseModel, Field

from clusterhub.kueue.objects import Message, Time

MANIFEST_FILE = "clusterhub-manifest.json"
Method = Literal["api", "oc"]


class ManifestEntry(BaseModel):
    what: Message = Field(description="A kind of object, a log, or a step.")
    count: int = Field(0, description="How many objects, lines or files were collected.")
    error: Message = Field("", description="Why it is missing or incomplete. Empty if it is whole.")


class Manifest(BaseModel):
    method: Method = Field(description="How it was collected.")
    collected_at: Time = Field(description="When.")
    entries: list[ManifestEntry] = Field(default_factory=list, description="What was collected, and what failed.")
    complete_kinds: list[str] = Field(default_factory=list, description="Kinds of which every object is included.")
    node_faults: dict[str, Message] = Field(default_factory=dict, description="What ClusterHub's inspections found.")
