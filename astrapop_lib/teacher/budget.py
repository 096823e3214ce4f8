"""Keep what a run spends on a paid teacher below its cap."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from astrapop_lib.config import TeacherSettings
from astrapop_lib.errors import UserError
from astrapop_lib.storage import read_json, write_json


class Budget:
    """The total is on disk, so the cap holds over all of a run folder's attempts."""

    def __init__(self, path: Path, settings: TeacherSettings) -> None:
        self.path, self.cap, self.lock = path, settings.max_dollars, threading.Lock()
        self.spent: float = read_json(path) if path.is_file() else 0.0

    def check(self, dollars: float) -> None:
        if self.spent + dollars > self.cap:
            raise UserError(
                f"The teacher could cost ${dollars:.4f} on top of the ${self.spent:.4f} so far, and "
                f"teacher.max_dollars is {self.cap:g}. Raise it to go on; the replies so far are saved."
            )

    def _add(self, dollars: float) -> None:
        self.spent += dollars
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_json(self.path, self.spent)

    @contextmanager
    def paying(self, most: float) -> Iterator[list[float]]:
        """Set the most that a request can cost aside, and give back what the bills put in the list do not use."""
        with self.lock:
            self.check(most)
            self._add(most)
        bills: list[float] = []
        try:
            yield bills
        finally:
            with self.lock:
                self._add(sum(bills) - most)
