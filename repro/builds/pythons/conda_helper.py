"""Runs py-rattler, a conda client, in a separate process that can be killed and skips Python's clean-up.

py-rattler sometimes crashes at interpreter exit. This file is run by path, and imports nothing from repro.
Its argument is a JSON request, and its last line of output is the JSON answer.
"""

import asyncio
import json
import os
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import SolverError


class Conda:
    def __init__(self, cache: str, timeout: int, retries: int, verify: bool) -> None:
        self._channels = [os.environ["REPRO_CONDA_CHANNEL"]]
        self._packages = Path(cache, "packages")
        config = rattler.Config.from_toml(f"tls-no-verify = {json.dumps(not verify)}")
        self._client = rattler.Client.from_config(config, max_retries=retries, timeout=timeout)
        self._gateway = rattler.Gateway(Path(cache, "repodata"), client=self._client)

    async def list_torch(self) -> object:
        platforms = [rattler.Subdir.current()]
        found = await self._gateway.query(self._channels, platforms, ["pytorch"], recursive=False)
        return [
            {
                "version": str(record.version),
                "build": str(record.build),
                "number": record.build_number,
                "size": record.size,
                "built": record.timestamp.date().isoformat() if record.timestamp else None,
            }
            for records in found
            for record in records
        ]

    async def create(self, prefix: str, specs: list[str], before: str | None) -> object:
        try:
            records = await self._solve(
                specs, datetime.fromisoformat(f"{before}T00:00+00:00") if before else None
            )
        except SolverError:
            # Retry without the date limit: a dependency may have been repaired after the build that needs it.
            records = await self._solve(specs, None)
        missing = [
            r for r in records if not (self._packages / f"{r.name.normalized}-{r.version}-{r.build}").exists()
        ]
        await rattler.install(
            records,
            prefix,
            self._packages,
            execute_link_scripts=False,
            show_progress=False,
            client=self._client,
        )
        return sum(record.size or 0 for record in missing)

    async def _solve(self, specs: list[str], before: datetime | None) -> list[rattler.RepoDataRecord]:
        return await rattler.solve(
            self._channels,
            specs,
            self._gateway,
            virtual_packages=rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env()),
            exclude_newer=before,
            timestamp_policy="allow-missing",
        )


async def answer(request: dict[str, Any]) -> object:
    conda = Conda(**request["settings"])
    return await (conda.create(**request["create"]) if "create" in request else conda.list_torch())


if __name__ == "__main__":
    status = 1
    try:
        print(json.dumps(asyncio.run(answer(json.loads(sys.argv[1])))), flush=True)
        status = 0
    except Exception as error:
        print(f"{type(error).__name__}: {' '.join(str(error).split())}", file=sys.stderr, flush=True)
    finally:
        os._exit(status)
