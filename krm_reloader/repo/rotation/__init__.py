"""`followRotation`: restart a HelmRelease's workloads when an ExternalSecret's Secret rotates.

External Secrets Operator writes a hash of the data into the Secret, and helm-controller copies
that hash into the pod template. We commit only the two patches that ask them to.
"""

from krm_reloader.kinds.producers import HASH_KEY
from krm_reloader.repo.checkout.copies import Checkout


def may_hold_patches(checkout: Checkout) -> bool:
    """Say whether any file contains `KRM_RELOADER_HASH`, as both patches do."""
    return bool(checkout.find_files_containing(HASH_KEY.encode()))
