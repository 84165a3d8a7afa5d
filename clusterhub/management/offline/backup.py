from argparse import ArgumentParser
from pathlib import Path

from clusterhub.home import home_folder
from clusterhub.management.archive import write_backup


def main(argv: list[str]) -> int:
    parser = ArgumentParser("clusterhub backup", description="Writes all of the hub's data to a file, while it runs.")
    parser.add_argument("file", type=Path, help="The zip file to create.")
    file = parser.parse_args(argv).file
    write_backup(home_folder(), file)
    print(f"Wrote {file}. It holds the hub's keys, so keep it as safe as the hub.")
    return 0
