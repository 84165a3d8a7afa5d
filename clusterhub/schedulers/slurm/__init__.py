"""Slurm, read from the text of `scontrol`, which every release prints alike and which needs no plug-in."""
