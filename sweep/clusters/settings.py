"""How we configure Dask's schedulers and workers. This is light, so that the driver can read it."""

from typing import Any

LOOPBACK = "127.0.0.1"
# Dask checks this often for workers that have been silent this long, so it finds one within 80 s.
WORKER_SILENCE_S = 40

DASK_CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Waiting tasks stay on the scheduler, for whichever worker is free first.
    "distributed.scheduler.worker-saturation": 1.0,
    "distributed.scheduler.allowed-failures": 3,  # for each of the driver's attempts
    "distributed.scheduler.worker-ttl": WORKER_SILENCE_S,
    "distributed.scheduler.idle-timeout": None,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.daemon": False,  # so that a plug-in may start processes
    "distributed.worker.multiprocessing-method": "spawn",  # so that WORKER_ENVIRONMENT applies
    # By default these wake each worker 150 times a second, and take the GIL from its task.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "5s",
    "distributed.admin.tick.cycle": "60s",
    "distributed.admin.tick.limit": "60s",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.diagnostics.nvml": False,
}

WORKER_ENVIRONMENT = {
    "NUMBA_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # glibc would hand each freed array back to the system, and fault the next one in page by page.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "PYTHONFAULTHANDLER": "1",
    "PYTHONUNBUFFERED": "1",
}


def server_options(host: str, scratch: str) -> dict[str, Any]:
    """Listen with TLS on one address. Dask always opens an HTTP port too, which callers close."""
    return {
        "host": host,
        "port": 0,
        "protocol": "tls",
        "dashboard": False,
        "dashboard_address": f"{LOOPBACK}:0",
        "local_directory": scratch,
    }
