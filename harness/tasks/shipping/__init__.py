"""Send tools, graders and their data to a sandbox, as they stand on the host.

A function travels with the values of the variables that it names, and those values with theirs. No
statement of its module runs again. Libraries are named and not sent, and a package called `inside`
is sent whole, as a library would be installed.
"""

from harness.tasks.shipping.digests import digest, host_digest
from harness.tasks.shipping.packing import Package, check_apart, pack

__all__ = ["Package", "check_apart", "digest", "host_digest", "pack"]
