"""Every benchmark in turn, or those named: python -m benchmarks [NAME...]"""

import subprocess
import sys

NAMES = ["fanout", "inspection", "overhead", "broadcast", "scale", "logs", "queues", "search", "search_launches", "day"]

failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]):
        failed.append(name)
sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
