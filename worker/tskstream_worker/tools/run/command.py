import signal

from tskstream_worker.tools.flags import Config, Overrides


def run(config: Config = None, overrides: Overrides = None) -> None:
    """Run a worker: learn, predict and checkpoint until SIGTERM."""
    from tskstream_worker.errors import Fatal
    from tskstream_worker.monitoring import logs
    from tskstream_worker.monitoring.health import Health
    from tskstream_worker.monitoring.http import serve
    from tskstream_worker.monitoring.metrics import Metrics
    from tskstream_worker.runtime.worker import Worker
    from tskstream_worker.settings import load_settings

    try:
        settings = load_settings(config, overrides or ())
        logs.configure(settings.log_level)
        worker = Worker(settings, Health(), Metrics())
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: worker.stopping.set())
        if settings.http_port:
            serve(settings.http_host, settings.http_port, worker.health, worker.metrics)
        worker.run()
    except Fatal as problem:
        logs.log.error(str(problem))
        raise SystemExit(1) from None
    except Exception:
        logs.log.exception("the worker failed")
        raise SystemExit(70) from None
