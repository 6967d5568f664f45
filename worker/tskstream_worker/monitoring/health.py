import time

# Longer than any one wait in the loop, so that an outage of the broker or the store is no cause.
STUCK_SECONDS = 180


class Health:
    """Live while the poll loop turns, and ready while it holds all the tasks that it was given."""

    def __init__(self) -> None:
        self.ready = False
        self._beat_at: float | None = None

    def beat(self) -> None:
        self._beat_at = time.monotonic()

    @property
    def live(self) -> bool:
        return self._beat_at is not None and time.monotonic() - self._beat_at < STUCK_SECONDS
