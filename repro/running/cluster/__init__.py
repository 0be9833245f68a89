"""Running on an existing Dask cluster.

    on this machine                           on a worker
    executor ── one task for each run plan ─► task ─► agent, a process that runs it in a build session
             ◄─ an event for each run ───────

A run plan is a series of runs on one torch build. `WorkerList` says which workers a command may use, and
`WorkerBuilds` which of them have the build. Dask chooses among those. Both classes and the `Dispatcher` are
used only on the connection's event loop.
"""

from repro.running.cluster.executor import ClusterExecutor
from repro.running.cluster.provider import ClusterProvider
from repro.running.cluster.survey import WorkerNeeds

__all__ = ["ClusterExecutor", "ClusterProvider", "WorkerNeeds"]
