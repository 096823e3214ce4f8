"""A run folder: its settings, and stages that are computed once and then reused."""

import functools
import os
import platform
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock

from astrapop_lib import fingerprint
from astrapop_lib.config import Settings, flatten, load_settings
from astrapop_lib.errors import UserError
from astrapop_lib.progress import duration, say
from astrapop_lib.resources import resource
from astrapop_lib.storage import read_json, visible_files, write_json

FORMAT = 1
RETIRED = {f"rewriting.{name}" for name in ("samples", "candidates", "min_share", "temperature")}
PACKAGES = "astrapop torch transformers peft trl sentence-transformers scikit-learn numpy pandas".split()


@functools.cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in PACKAGES}


def _read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / "run.json").is_file():
        return {}
    manifest: dict[str, Any] = read_json(folder / "run.json")
    if manifest.get("format") != FORMAT:
        raise UserError(f"{folder / 'run.json'} was not written by this version of astrapop or an earlier one.")
    for part in ("settings", "overrides"):
        manifest[part] = {name: value for name, value in flatten(manifest[part]).items() if name not in RETIRED}
    return manifest


@dataclass(frozen=True)
class Run:
    folder: Path
    profile: str
    overrides: dict[str, Any]
    settings: Settings
    force: bool = False
    launched: bool = False  # in a process of `accelerate launch`, which computes one stage and only reads the others

    @classmethod
    def open(
        cls,
        profile: str | None = None,
        folder: str | Path | None = None,
        overrides: Mapping[str, Any] | None = None,
        force: bool = False,
    ) -> "Run":
        """Create or continue a run. The folder remembers its overrides, so that every lesson sees the same ones."""
        default = profile or os.environ.get("ASTRAPOP_PROFILE") or "laptop"
        home = Path.cwd().parent if Path.cwd().name == "notebooks" else Path.cwd()
        folder = Path(folder or os.environ.get("ASTRAPOP_RUN") or home / "runs" / default).expanduser().resolve()
        manifest = _read_manifest(folder)
        if not manifest and folder.exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
            raise UserError(f"{folder} holds other files and is not a run folder. Name a new or empty folder.")
        if profile and manifest.get("profile", profile) != profile:
            raise UserError(f"{folder} holds a {manifest['profile']!r} run. Name another folder for {profile!r}.")
        profile = str(manifest.get("profile", default))
        overrides = flatten(overrides or {})
        if corpus := overrides.get("corpus.path"):  # so that the run can be continued from any folder
            overrides["corpus.path"] = str(Path(str(corpus)).expanduser().resolve())
            if folder.is_relative_to(overrides["corpus.path"]):
                raise UserError(f"The run folder {folder} would be read as part of the corpus. Name one outside it.")
        settings = load_settings(profile, manifest.get("overrides", {}) | overrides)
        standard = flatten(load_settings(profile).model_dump())
        changed = {name: value for name, value in flatten(settings.model_dump()).items() if value != standard[name]}
        folder.mkdir(parents=True, exist_ok=True)
        manifest = {"format": FORMAT, "profile": profile, "overrides": changed, "settings": settings.model_dump()}
        write_json(folder / "run.json", manifest | {"versions": versions()})
        return cls(folder, profile, changed, settings, force)

    @classmethod
    def read(cls, folder: str | Path) -> "Run":
        """An existing run with the settings that it recorded. Nothing is written."""
        manifest = _read_manifest(Path(folder))
        if not manifest:
            raise UserError(f"{folder} is not a run folder: it has no run.json. `astrapop run` makes one.")
        settings = load_settings(overrides=manifest["settings"])
        return cls(Path(folder), manifest["profile"], manifest["overrides"], settings)

    @classmethod
    def shipped(cls) -> "Run":
        """The trained adapters that come with the package."""
        return cls.read(resource("data") / "adapters")

    def record(self, stage: str) -> dict[str, Any]:
        """What a finished stage noted about itself; empty if it has not finished."""
        path = self.folder / stage / "stage.json"
        return dict(read_json(path)) if path.is_file() else {}

    @functools.cached_property
    def corpus_stamp(self) -> list[tuple[str, int, int]]:
        """Changes when the user's corpus does. A stage that then gives the same result leaves the later ones alone."""
        files = visible_files(Path(self.settings.corpus.path)) if self.settings.corpus.path else []
        return [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]

    def __repr__(self) -> str:
        changes = ", ".join(f"{name}={value}" for name, value in self.overrides.items()) or "no overrides"
        return f"Run {self.folder.name!r}: profile {self.profile}, {changes}"


Compute = Callable[[Run, Path], None]
STAGES: dict[str, "Stage"] = {}


class Stage:
    """A step of the pipeline. Calling it brings it, and all that it needs, up to date, and returns its folder."""

    def __init__(
        self, name: str, compute: Compute, settings: Sequence[str], needs: Sequence["Stage"], parallel: bool
    ) -> None:
        self.name, self.settings, self.needs, self.parallel = name, settings, needs, parallel
        STAGES[name] = self
        self.__wrapped__, self.__doc__ = compute, compute.__doc__
        # Read at import: a file edited later is not the code that this process runs.
        self.code = fingerprint.of_code(compute.__module__)

    def __call__(self, run: Run) -> Path:
        return self.output(run, run.force)

    def output(self, run: Run, force: bool = False) -> Path:
        """As calling the stage, but `run.force` does not apply: for reading another lesson's result."""
        if run.launched:
            return run.folder / self.name
        for need in self.needs:
            need.output(run)
        values = run.settings.model_dump(include={"seed", "precision", *self.settings})
        inputs = {need.name: run.record(need.name)["content"] for need in self.needs}
        key = fingerprint.of_value([values, inputs, self.code, *(run.corpus_stamp if "corpus" in values else [])])
        if force or run.record(self.name).get("key") != key:
            with FileLock(run.folder / f".{self.name}.lock"):
                if force or run.record(self.name).get("key") != key:  # another process may just have finished it
                    self._compute(run, {"key": key, "settings": values, "inputs": inputs})
        return run.folder / self.name

    def compute(self, run: Run, out: Path) -> None:
        """Do the stage's work in this process, from the run's seed."""
        from transformers import set_seed

        from astrapop_lib.checkpoints import kept_in
        from astrapop_lib.hardware import release_memory

        set_seed(run.settings.seed)
        try:
            with kept_in(self._checkpoints(run)):
                self.__wrapped__(run, out)
        finally:
            release_memory()

    def _checkpoints(self, run: Run) -> Path:
        return run.folder / f".{self.name}.checkpoints"

    def _begin(self, run: Run, key: str) -> float:
        """Keep an interrupted attempt's checkpoints if it did the same work. Returns the seconds that they hold."""
        folder, seconds = self._checkpoints(run), 0.0
        earlier = read_json(folder / "attempt.json") if (folder / "attempt.json").is_file() else {}
        if earlier.get("key") == key and (saved := [path.stat().st_mtime for path in folder.glob("[0-9]*.pt")]):
            seconds = earlier["seconds"] + max(max(saved) - earlier["began"], 0)
            say(f"  {self.name}: carrying on after {duration(seconds)}")
        else:
            shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        write_json(folder / "attempt.json", {"key": key, "seconds": seconds, "began": time.time()})
        return seconds

    def _compute(self, run: Run, record: dict[str, Any]) -> None:
        """Work in a scratch folder, so that a failure leaves the previous result in place."""
        final, scratch = run.folder / self.name, run.folder / f".{self.name}.partial"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        start = time.monotonic() - self._begin(run, record["key"])
        if self.parallel and max(run.settings.processes, run.settings.machines) > 1:
            from astrapop_lib.launch import launch

            launch(self.__wrapped__.__module__, self.name, run.settings, run.folder, scratch)
        else:
            self.compute(run, scratch)
        seconds = time.monotonic() - start
        record = record | {"content": fingerprint.of_folder(scratch), "seconds": seconds, "versions": versions()}
        write_json(scratch / "stage.json", record)
        if final.exists():  # moved first, since a half-deleted result could pass for a whole one
            final.rename(self._checkpoints(run) / f"replaced-{time.time_ns()}")
        scratch.rename(final)
        shutil.rmtree(self._checkpoints(run))
        say(f"  {self.name}: done in {duration(seconds)}")


def stage(
    name: str, settings: Sequence[str] = (), needs: Sequence[Stage] = (), parallel: bool = False
) -> Callable[[Compute], Stage]:
    """Make `compute(run, out)` a stage that depends on the named sections of the settings and on other stages.

    A `parallel` stage runs under `accelerate launch` when the settings ask for several processes.
    """
    return lambda compute: Stage(name, compute, settings, needs, parallel)
