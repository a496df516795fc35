"""The `veilbench` command with some of its own parts left to Ray. `own_parts.py` runs it.

python benchmarks/without.py forks,dispatcher run quickstart
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from veilbench.cli.main import main
from veilbench.cluster import connection, forking, ray_internals

connected = connection.connected


@contextmanager
def connected_without_dispatcher(address: str | None, cpus_each: float) -> Iterator[None]:
    with connected(address, cpus_each):  # Ray may be imported only from here on
        import plain_tune
        from veilbench.cluster import tuning

        tuning.run_agenda = plain_tune.run_agenda
        yield


if __name__ == "__main__":
    parts = sys.argv.pop(1).split(",")
    if "forks" in parts:
        forking._can_fork = lambda: False
    if "lean-head" in parts:
        ray_internals.without_idle_services = lambda verbose: nullcontext()
    if "dispatcher" in parts:
        connection.connected = connected_without_dispatcher
    main()
