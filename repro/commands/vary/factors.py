"""Defines the settings that `vary` tries, and collects the runs under each."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repro.criteria.behaviour import behaviour_of
from repro.criteria.lines import Lines
from repro.model.observation import Observation, Runtime
from repro.model.point import Point
from repro.running.job import Job, StartupHook
from repro.running.repeats import Repeats
from repro.running.runner import Runner
from repro.running.worker.settings import BACKENDS, UNCOMPILED


@dataclass(frozen=True)
class Setting:
    factor: str
    words: str
    """The setting in words, such as "with one thread"."""
    variables: tuple[tuple[str, str], ...] = ()
    value: str = ""
    threads: int | None = None


BASELINE = Setting("", "as it is")
HASH_SEED = Setting("PYTHONHASHSEED", "with PYTHONHASHSEED=0", (("PYTHONHASHSEED", "0"),))
LADDER = (
    Setting("backend", "without compiling", value=UNCOMPILED),
    *(Setting("backend", f"with the backend {name}", value=name) for name in BACKENDS),
)


def settings_besides(baseline: Runtime, asked_threads: int | None) -> list[Setting]:
    """Returns the settings to try, such as one thread, leaving out those that the baseline run already had.

    Where a factor has several values, the likeliest to matter comes first.
    """
    return [
        _threads(2 if (asked_threads or baseline.threads) == 1 else 1),
        _capability("default", onednn="SSE41", mkl="SSE4_2"),
        # Before 2.1, torch does not report its CPU capability, so it may be AVX512.
        *(
            [_capability("avx2", onednn="AVX2", mkl="AVX2")]
            if baseline.cpu_capability in (None, "AVX512")
            else []
        ),
        Setting("onednn", "with torch.backends.mkldnn.enabled = False"),
        Setting(
            "deterministic",
            "with torch.use_deterministic_algorithms(True)",
            (("CUBLAS_WORKSPACE_CONFIG", ":4096:8"),),
        ),
    ]


def _threads(count: int) -> Setting:
    return Setting("threads", "with one thread" if count == 1 else f"with {count} threads", threads=count)


def _capability(name: str, *, onednn: str, mkl: str) -> Setting:
    """Returns a setting that imitates an older processor, by limiting oneDNN and MKL as well as ATen."""
    variables = (
        ("ATEN_CPU_CAPABILITY", name),
        ("DNNL_MAX_CPU_ISA", onednn),
        ("MKL_ENABLE_INSTRUCTIONS", mkl),
    )
    return Setting("cpu_capability", f"with ATEN_CPU_CAPABILITY={name}", variables)


class Sample:
    """The runs under one setting. Each is a fresh process, as forks of one process are not independent."""

    def __init__(self, setting: Setting, point: Point, job: Job, runner: Runner, parent: Path) -> None:
        self.setting, self.runner = setting, runner
        self._folder = Path(tempfile.mkdtemp(dir=parent))
        self._point = replace(point, variables=(*point.variables, *setting.variables))
        arguments = (str(self._folder), setting.factor, setting.value)
        self.threads = setting.threads or job.threads
        self.job = replace(job, threads=self.threads, hook=StartupHook("settings", arguments, self._folder))
        self.runs: list[Observation] = []

    def run_at_least(self, size: int) -> list[Lines]:
        """Makes runs until there are at least `size`, and returns each one's output and error as lines."""
        run_until([self], size)
        return [behaviour_of(run) for run in self.runs]

    def run_once_more(self) -> None:
        (run,) = self.runner.observe(self._point, Repeats(self.job, reuses_kernels=True))
        self.runs.append(run)

    def has_marker(self, name: str) -> bool:
        return (self._folder / name).exists()


def run_until(samples: Sequence[Sample], size: int) -> None:
    """Makes runs in parallel until each sample has at least `size`."""
    if tasks := [sample.run_once_more for sample in samples for _ in range(size - len(sample.runs))]:
        runner = samples[0].runner
        runner.in_parallel(tasks, runner.width_for([samples[0].job]))
