"""Running on an existing Dask cluster.

    on this machine                           on a worker
    executor ── one task for each run plan ─► task ─► agent, a process that runs it in a build session
             ◄─ an event for each run ───────

`WorkerList` says which workers a command may use, and `WorkerBuilds` which of them have a build. Dask chooses
among those. Both of these and the `Dispatcher` live on the connection's event loop.
"""

from repro.running.cluster.executor import ClusterExecutor
from repro.running.cluster.provider import ClusterProvider
from repro.running.cluster.survey import WorkerNeeds

__all__ = ["ClusterExecutor", "ClusterProvider", "WorkerNeeds"]
