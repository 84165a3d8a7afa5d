from argparse import ArgumentParser
from pathlib import Path

from clusterhub.home import home_folder
from clusterhub.management.archive import restore_backup


def main(argv: list[str]) -> int:
    parser = ArgumentParser("clusterhub restore", description="Fills an empty data folder from a backup.")
    parser.add_argument("file", type=Path, help="A file that `clusterhub backup` wrote.")
    restore_backup(home_folder(), parser.parse_args(argv).file)
    print(f"Restored into {home_folder()}. Start it with `clusterhub serve`.")
    return 0
