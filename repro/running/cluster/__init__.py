"""Running on an existing Dask cluster.

    on this machine                                     on a worker
    executor ─► pool ─► link ─► scheduler (Dask) ─► relay, in the Dask worker ─► agent ─► a local executor

Workflows stay here and only single runs travel, so a lost worker costs one run, which is made again.
"""

from repro.running.cluster.executor import ClusterExecutor
from repro.running.cluster.provider import ClusterProvider
from repro.running.cluster.survey import Wants

__all__ = ["ClusterExecutor", "ClusterProvider", "Wants"]
