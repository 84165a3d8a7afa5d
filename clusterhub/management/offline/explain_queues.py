"""`clusterhub explain-queues`: says why workloads wait, from files, with no server or database."""

import argparse
import io
import sys
from collections.abc import Iterator
from pathlib import Path

from clusterhub.errors import Invalid
from clusterhub.kueue import answers
from clusterhub.kueue.explainer import Explainer
from clusterhub.kueue.files import MAX_FILE_BYTES, MAX_OBJECTS, Loader, holds_objects
from clusterhub.kueue.garbage import collecting_seldom
from clusterhub.kueue.results import QueueCause, QueueOverview
from clusterhub.kueue.snapshot import Snapshot

MOST_PRINTED = 50
_WAITING = {True: "waiting helps", False: "waiting will not help", None: "waiting may not help"}


@collecting_seldom()
def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="clusterhub explain-queues", description="Explain why Kueue's workloads wait."
    )
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="a bundle, a must-gather folder or archive, or output of kubectl get -o yaml; - reads standard input",
    )
    parser.add_argument("--json", action="store_true", help="print every workload as JSON")
    options = parser.parse_args(argv)
    explainer = Explainer(_load(options.paths))
    answer = answers.overview(explainer, answers.Window(limit=MOST_PRINTED), most_queues=MAX_OBJECTS)
    if options.json:
        whole = answer.model_copy(update={"workloads": explainer.everything()})
        text = whole.model_dump_json(indent=2, exclude={"next_cursor"})
    else:
        # The files' text must not be able to drive the terminal.
        text = "\n".join("".join(each if each.isprintable() else "?" for each in line) for line in _report(answer))
    sys.stdout.buffer.write(f"{text}\n".encode())
    return 0


def _load(names: list[str]) -> Snapshot:
    loader = Loader()
    try:
        for name in names:
            if name == "-":
                loader.add_file("The input", io.BytesIO(sys.stdin.buffer.read(MAX_FILE_BYTES + 1)))
            elif Path(name).is_dir():
                for path in sorted(Path(name).rglob("*")):
                    if holds_objects(path.name) and path.is_file():
                        with path.open("rb") as file:
                            loader.add_member(str(path.relative_to(name)), file)
            else:
                with Path(name).open("rb") as file:
                    loader.add_file(name, file if file.seekable() else io.BytesIO(file.read(MAX_FILE_BYTES + 1)))
    except OSError as error:
        raise Invalid(f"Cannot read {error.filename}: {error.strerror}.") from None
    return loader.snapshot()


def _report(answer: QueueOverview) -> Iterator[str]:
    yield answer.summary
    for queue in (queue for queue in answer.cluster_queues if queue.causes):
        yield from ("", f"ClusterQueue {queue.name}", *_causes(queue.causes))
    for local in (local for local in answer.local_queues if local.causes):
        yield from ("", f"LocalQueue {f'{local.namespace}/{local.name}'.lstrip('/')}", *_causes(local.causes))
    for workload in answer.workloads:
        name = f"{workload.namespace}/{workload.name}".lstrip("/")
        yield from ("", f"{name} ({_WAITING[workload.waiting_helps]})", *_causes(workload.causes))
    if answer.next_cursor:
        yield from ("", f"Only the first {MOST_PRINTED} are shown; --json gives all. By main cause:")
        yield from (f"  {group.count:>7,} {group.code}" for group in answer.by_cause)
    for title, lines in (
        ("Nodes", [flavor.summary for flavor in answer.flavors if flavor.troubled]),
        ("Not judged", answer.gaps),
    ):
        if lines:
            yield from ("", title, *(f"  {line}" for line in lines))


def _causes(causes: list[QueueCause]) -> Iterator[str]:
    for cause in causes:
        yield f"  {cause.code}: {cause.explanation}"
        yield f"    Fix: {cause.fix}"
