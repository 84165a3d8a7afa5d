"""Runs `oc adm must-gather`, and removes the namespace and the cluster-admin binding that it makes."""

import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from clusterhub.errors import Conflict
from clusterhub.remote.kubernetes.client import NAMESPACES, PODS, Kubernetes, Resource

OUTPUT_FILE = "oc-output.log"
BINDINGS = Resource("clusterrolebindings", "ClusterRoleBinding", "rbac.authorization.k8s.io")

_CREATED = re.compile(
    r"^\[must-gather +\] OUT (?:\S+ )?namespace/(openshift-must-gather-[a-z0-9]+) created$", re.MULTILINE
)
_GRACE_SECONDS = 10
# Standard input closes when the hub dies, however it dies. Recent versions of oc clean up on this signal.
_ENDS_WITH_THE_HUB = ["/bin/sh", "-c", 'exec 3<&0; (read _ <&3; kill -TERM 0) & exec "$@" </dev/null 3<&-', "sh"]


def find_oc() -> str:
    if found := shutil.which("oc"):
        return found
    raise Conflict("The oc client is not on the hub's PATH.", hint="Install it, or use method api.", code="oc_missing")


def command(image: str, flags: dict[str, str], folder: Path) -> list[str]:
    options = {**flags, "--image": image, "--dest-dir": str(folder)}
    return [find_oc(), "adm", "must-gather", *(f"{flag}={value}" for flag, value in options.items())]


def run(kube: Kubernetes, argv: list[str], folder: Path, watch: Callable[[], None], *, own_account: bool) -> int:
    """Gives its exit status. `watch` is called twice a second, and may raise to end it."""
    environment = dict(os.environ) if own_account else {"PATH": os.environ.get("PATH", "")}
    if kubeconfig := kube.kubeconfig_file():
        environment |= {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(kubeconfig.parent / "cache")}
    # Into a file, so that the namespace's name outlives the hub.
    with (folder / OUTPUT_FILE).open("xb") as output:
        process = subprocess.Popen(
            [*_ENDS_WITH_THE_HUB, *argv],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            while process.poll() is None:
                watch()
                time.sleep(0.5)
            return process.returncode
        finally:
            # Killed between making its namespace and naming it, oc would leave one that nobody knows of.
            deadline = time.monotonic() + _GRACE_SECONDS
            while process.poll() is None and not _namespace(folder) and time.monotonic() < deadline:
                time.sleep(0.1)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


def complaint(folder: Path) -> str:
    """Why oc failed, in its own words. It goes on to print much else."""
    with (folder / OUTPUT_FILE).open(errors="replace") as output:
        errors = [line for line in output if line.lower().startswith("error")]
    return errors[-1].strip()[:500] if errors else f"See {OUTPUT_FILE} in the archive."


def clean_up(kube: Kubernetes, folder: Path) -> str | None:
    """Removes what the run in this folder made, and nobody else's. Gives the namespace's name. Safe to repeat."""
    if namespace := _namespace(folder):
        for binding in list(kube.list(BINDINGS)):
            subjects = {subject.get("namespace") for subject in binding.get("subjects") or []}
            if subjects == {namespace} and binding["metadata"]["name"].startswith("must-gather-"):
                kube.delete(BINDINGS, binding["metadata"]["name"])
        for pod in list(kube.list(PODS, namespace)):
            kube.delete(PODS, pod["metadata"]["name"], namespace, grace_seconds=0)
        found = kube.get(NAMESPACES, namespace)
        if found and not found["metadata"].get("deletionTimestamp"):
            kube.delete(NAMESPACES, namespace)
    return namespace


def _namespace(folder: Path) -> str | None:
    """The first one named: later lines come from the image, which could name any."""
    if not (folder / OUTPUT_FILE).exists():
        return None
    with (folder / OUTPUT_FILE).open(errors="replace") as output:
        found = _CREATED.search(output.read(2**20))
    return found[1] if found else None
