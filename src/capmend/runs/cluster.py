"""The engine of many processes and machines, on Ray Data."""

import logging
import math
import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

from capmend.errors import CapmendError
from capmend.runs.worker import BATCH, Job, Outcome, Plan, Worker
from capmend.support.machine import cores
from capmend.support.privacy import disable_telemetry

MAX_SHARD = 32 * BATCH  # rows
SHARDS_A_WORKER = 4  # at least, so that workers end together
RETRIES = 8  # of a shard whose worker died; Ray's own default is for ever
CORES_A_WORKER = 4  # at most, so that a worker fits on any machine


@dataclass(frozen=True)
class Cluster:
    """Uses the cluster that RAY_ADDRESS names, or else starts one on this machine."""

    rows: int
    workers: int | None = None
    gpus: bool = True

    def __post_init__(self) -> None:
        if not all(map(find_spec, ("ray", "pyarrow", "pandas"))):
            raise CapmendError("--engine ray needs an extra: pip install 'capmend[ray]'")

    def __call__(self, plan: Plan, jobs: Iterable[Job]) -> Iterator[list[Outcome]]:
        """The outcomes of each shard, in order. Ray Data restarts a dead worker and repeats its shard."""
        with _connected(max(cores(), self.workers or 1)) as ray:
            resources = ray.cluster_resources()
            cpus, gpus = int(resources.get("CPU", 1)), int(resources.get("GPU", 0)) if self.gpus else 0
            workers = self.workers or gpus or math.ceil(cpus / CORES_A_WORKER)
            size = min(BATCH * math.ceil(self.rows / (BATCH * workers * SHARDS_A_WORKER)), MAX_SHARD)
            workers = min(workers, math.ceil(self.rows / size))

            # Jobs travel pickled, as Ray sends any object: both ends are this run's own processes.
            bare = (job._replace(row=replace(job.row, extra={})) for job in jobs)
            shards = [{"jobs": pickle.dumps(shard)} for shard in iter(lambda: [*islice(bare, size)], [])]
            answers = ray.data.from_items(shards, override_num_blocks=len(shards)).map_batches(
                _Actor,
                fn_constructor_args=(plan, Path.cwd()),
                batch_size=1,
                compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=workers, max_size=workers),
                num_cpus=max(1, min(cpus // workers, CORES_A_WORKER)),
                num_gpus=1 / math.ceil(workers / gpus) if gpus else 0,
                max_task_retries=RETRIES,
            )
            try:
                for shard in answers.iter_rows():
                    outcomes = pickle.loads(shard["outcomes"])
                    if isinstance(outcomes, Exception):
                        raise outcomes
                    yield outcomes
            except ray.exceptions.RayError as error:
                raise CapmendError(f"Ray failed: {_last_line(error)}") from error


class _Actor:
    """Loads the model once, and then takes shard after shard."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        with suppress(OSError):  # where other machines lack this folder, absolute paths still work
            os.chdir(folder)
        self.plan = plan
        self.worker: Worker | None = None

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[bytes]]:
        outcomes: list[Outcome] | Exception
        try:
            self.worker = self.worker or Worker(self.plan)
            outcomes = [one for some in self.worker.work(pickle.loads(batch["jobs"][0])) for one in some]
        except (CapmendError, OSError) as error:  # sent home as it is, since Ray would add its traceback
            outcomes = error
        return {"outcomes": [pickle.dumps(outcomes)]}


@contextmanager
def _connected(cpus: int) -> Iterator[Any]:
    address = os.environ.get("RAY_ADDRESS") or "local"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    disable_telemetry()
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on every system: use loopback alone
    import ray
    import ray.data

    # Two things have no public setting. With the dashboard and usage statistics off, Ray still starts the
    # process behind them, which asks cloud metadata services where it is running. And it reports a dead
    # worker on standard output, among the results.
    with (
        mock.patch("ray._private.node.Node.start_api_server", _no_api_server),
        mock.patch("ray._private.worker.print_to_stdstream", _report, create=True),
    ):
        try:
            local = {"num_cpus": cpus, "include_dashboard": False} if address == "local" else {}
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **local)
            except Exception as error:  # Ray raises the base class, too
                raise CapmendError(f"Ray ({address}) could not be used: {_last_line(error)}") from error
            logging.getLogger("ray.data").setLevel(logging.CRITICAL)
            context = ray.data.DataContext.get_current()
            context.enable_progress_bars = False
            context.execution_options.preserve_order = True
            yield ray
        finally:
            ray.shutdown()


def _no_api_server(node: Any, **_: Any) -> None:
    node._webui_url = ""


def _report(data: dict[str, Any], *_: Any, **__: Any) -> None:
    for line in data["lines"]:
        print(f"Ray: {line.partition('. ')[0]}", file=sys.stderr)


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]
