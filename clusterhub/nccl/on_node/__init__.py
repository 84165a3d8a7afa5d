"""Programs that are sent to the nodes. They run on bash 3.2 and Python 3.8, and write nothing there."""
