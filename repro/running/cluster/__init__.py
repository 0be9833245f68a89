"""Running on an existing Dask cluster.

    on this machine                        on a worker
    executor ── one task for each trial ─► task ─► agent, a process that plays it on a local bench
             ◄─ an event for each run ────

The roster says which workers a command may use, and the stock which of them have a build. Dask chooses among
those. The roster, the stock and the dispatcher live on the connection's event loop.
"""

from repro.running.cluster.executor import ClusterExecutor
from repro.running.cluster.provider import ClusterProvider
from repro.running.cluster.survey import WorkerNeeds

__all__ = ["ClusterExecutor", "ClusterProvider", "WorkerNeeds"]
