"""The baseline records the config that running pods already have, so their stamps can wait.

file.py           the stored format
digests.py        what an entry records of a workload, and whether that has changed
matching.py       which entries belong to a workload
restart_stamp.py  the stamp that restarts a workload whose other stamps stay the same
sparing.py        which workloads are spared, and the new entries; start here
refusal.py        the workloads that `--no-restart` refuses
"""
