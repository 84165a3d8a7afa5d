import os
import sys

from clusterhub.lab.server import main

main(*sys.argv[1:])
os._exit(0)  # Hundreds of connections would otherwise say goodbye one at a time.
