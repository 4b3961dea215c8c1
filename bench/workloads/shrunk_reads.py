"""Keeps the results of large reads that return little, each of which Python shrinks from 4 MiB to 1 KB."""

import os

READS = 15_000

reader, writer = os.pipe()
kept = []
for _ in range(READS):
    os.write(writer, b"x" * 1000)
    kept.append(os.read(reader, 4 << 20))
