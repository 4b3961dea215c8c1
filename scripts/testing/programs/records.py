"""Fills CPython's arenas and a few large blocks, and prints a digest of them."""

import hashlib
import json

records = [{"id": number, "name": f"record {number}"} for number in range(80_000)]
print(hashlib.sha256(json.dumps(records).encode() + bytes(8 << 20)).hexdigest())
