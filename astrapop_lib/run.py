"""A run folder: its settings, and stages that are computed once and then reused."""

import json
import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from astrapop_lib import fingerprint
from astrapop_lib.config import Settings, flatten, load_settings
from astrapop_lib.errors import UserError
from astrapop_lib.progress import duration, say
from astrapop_lib.resources import resource

FORMAT = 1
RETIRED = {f"rewriting.{name}" for name in ("samples", "candidates", "min_share", "temperature")}


def write_json(path: Path, value: object) -> None:
    """Readers see the old file or the new one, never half of one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_text(json.dumps(value, indent=1), encoding="utf-8")
    partial.replace(path)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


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
        settings = load_settings(profile, manifest.get("overrides", {}) | flatten(overrides or {}))
        standard = flatten(load_settings(profile).model_dump())
        changed = {name: value for name, value in flatten(settings.model_dump()).items() if value != standard[name]}
        folder.mkdir(parents=True, exist_ok=True)
        manifest = {"format": FORMAT, "profile": profile, "overrides": changed, "settings": settings.model_dump()}
        write_json(folder / "run.json", manifest)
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
        key = fingerprint.of_value([values, inputs, self.code])
        if force or run.record(self.name).get("key") != key:
            with FileLock(run.folder / f".{self.name}.lock"):
                if force or run.record(self.name).get("key") != key:  # another process may just have finished it
                    self._compute(run, {"key": key, "settings": values, "inputs": inputs})
        return run.folder / self.name

    def compute(self, run: Run, out: Path) -> None:
        """Do the stage's work in this process, from the run's seed."""
        from transformers import set_seed

        from astrapop_lib.hardware import release_memory

        set_seed(run.settings.seed)
        try:
            self.__wrapped__(run, out)
        finally:
            release_memory()

    def _compute(self, run: Run, record: dict[str, Any]) -> None:
        """Work in a scratch folder, so that a failure leaves the previous result in place."""
        final, scratch = run.folder / self.name, run.folder / f".{self.name}.partial"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        start = time.monotonic()
        if self.parallel and max(run.settings.processes, run.settings.machines) > 1:
            from astrapop_lib.launch import launch

            launch(self.__wrapped__.__module__, self.name, run.settings, run.folder, scratch)
        else:
            self.compute(run, scratch)
        seconds = time.monotonic() - start
        write_json(scratch / "stage.json", record | {"content": fingerprint.of_folder(scratch), "seconds": seconds})
        shutil.rmtree(final, ignore_errors=True)
        scratch.rename(final)
        say(f"  {self.name}: done in {duration(seconds)}")


def stage(
    name: str, settings: Sequence[str] = (), needs: Sequence[Stage] = (), parallel: bool = False
) -> Callable[[Compute], Stage]:
    """Make `compute(run, out)` a stage that depends on the named sections of the settings and on other stages.

    A `parallel` stage runs under `accelerate launch` when the settings ask for several processes.
    """
    return lambda compute: Stage(name, compute, settings, needs, parallel)
