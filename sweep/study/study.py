"""A whole study: loading it, and the checks that span its sections."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from sweep.methods import registry

from . import documents
from .acquisition import Acquisition, check_names
from .measure import Measure
from .phantom import Phantom
from .plugins import Plugin, label_of
from .presets import PRESETS
from .reading import Reading, check_task, default_observers
from .reconstruction import BLOCK_AXES, Reconstruction
from .settings import Axes, Lesions, PopulationSettings, Storage
from .until import Until
from .values import OneOrMore, Section, Whole, listed

_IN_BLOCKS = ("acquisition", "reconstruction", "phantom")
_FEWEST_PEOPLE = 8  # as many as an error needs
_SWITCHES = {
    name
    for section in (Acquisition, Reading, Reconstruction)
    for name, field in section.model_fields.items()
    if field.annotation is bool
}


class Study(Section):
    """Everything that determines a sweep. Build one with :meth:`load`."""

    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 1
    phantom: Annotated[OneOrMore[Phantom], Field(max_length=1000)]
    population: PopulationSettings = PopulationSettings()
    acquisitions: OneOrMore[Acquisition] = Field(alias="acquisition", max_length=1000)
    lesions: Lesions = Lesions()
    reading: Reading = Reading()
    measure: Measure = Measure()
    until: Until | None = None
    reconstruction: Annotated[OneOrMore[Reconstruction], Field(max_length=1000)]
    observers: dict[str, Plugin] = {}
    axes: Axes = Axes()
    store: Storage = Storage()
    _folder: Path | None = None

    @classmethod
    def load(cls, source: str | Path, overrides: Mapping[str, Any] | None = None) -> Self:
        """Read a study.

        Parameters
        ----------
        source : str or Path
            A TOML file, or the name of a preset.
        overrides : mapping, optional
            Values by dotted name, such as ``{"axes.iteration": [2, 6]}``. ``None`` removes a
            setting. ``"reconstruction.subsets"`` sets every block, and
            ``"reconstruction.OSEM.subsets"`` the one of that name.
        """
        path = Path(source) if Path(source).is_file() else PRESETS.get(str(source))
        if path is None:
            remedy = documents.suggestion(str(source), list(PRESETS))
            raise ValueError(f"{source} is neither a study file nor a preset; {remedy}")
        folder = Path.cwd() if path in PRESETS.values() else path.absolute().parent
        return cls._edited(documents.read_toml(path), overrides or {}, folder)

    def with_overrides(self, overrides: Mapping[str, Any]) -> Self:
        """Give a copy with other values, named as in :meth:`load`."""
        return self._edited(_with_acquisition_as_written(_copied(self)), overrides, self._folder)

    @classmethod
    def _edited(
        cls, document: dict[str, Any], overrides: Mapping[str, Any], folder: Path | None
    ) -> Self:
        document = _copied(document)
        if not isinstance(axes := document.get("axes", {}), dict):
            raise ValueError("axes must be a table, [axes].")
        document["axes"] = dict(documents.flattened(axes))
        for name, value in overrides.items():
            if name.startswith("axes."):
                document["axes"] |= {name.removeprefix("axes."): value}
            else:
                documents.assign(
                    document, name, value if ".parameters." in name else _copied(value)
                )
        flat = documents.flattened(document.get("axes", {}))
        document["axes"] = axes = {name: values for name, values in flat if values is not None}
        varied = [name for name in axes if "." in name or name == "seed"]
        assigned = [name for name, value in overrides.items() if value is not None]
        for name in varied:
            if clash := next((other for other in assigned if _overlap(name, other)), None):
                raise ValueError(f"{clash} is an axis of this study; set axes.{name} instead.")
            if clash := next(
                (other for other in varied if other != name and _overlap(name, other)), None
            ):
                raise ValueError(f"axes {name} and {clash} both vary one setting; keep one.")
            # So that a required setting may be given as an axis alone.
            if not name.startswith("axes.") and (values := listed(axes[name])):
                documents.assign(document, name, values[0])
        study = documents.validated(cls, document, folder=folder)
        study._folder = folder
        return study

    @property
    def acquisition(self) -> Acquisition:
        """The study's one acquisition. Several blocks are in ``acquisitions``."""
        if len(self.acquisitions) > 1:
            raise ValueError("the study has several acquisitions; take one of study.acquisitions.")
        return self.acquisitions[0]

    def through(self, name: str | None) -> Self:
        """Give the study with only the acquisition of that name, if it has several."""
        if len(self.acquisitions) == 1:
            return self
        return self.with_overrides({"acquisition": {a.name: a for a in self.acquisitions}[name]})

    @property
    def most_test_pairs(self) -> int:
        """How many test pairs a cell may come to have."""
        return self.until.round_sizes(self.lesions)[-1] if self.until else self.lesions.test_count

    @property
    def contrasts(self) -> tuple[float, ...]:
        """Those of all test lesions."""
        return self.axes.contrast or self.lesions.mixed_contrasts

    @property
    def mixed_diameters_mm(self) -> list[float]:
        """The sizes of lesion in one case set, if it has several."""
        sizes: set[float] = set()
        for phantom in self.phantom:
            sizes.update([size for _, size in self.spheres_of(phantom)] or self.lesions.sizes_mm)
        return sorted(sizes) if len(sizes) > 1 else []

    def spheres_of(self, phantom: Phantom) -> tuple[tuple[tuple[float, float, float], float], ...]:
        """Give the centres and diameters of a phantom's own spheres, if they are the sites."""
        kind = registry.load("phantom", phantom.name) if phantom.name else None
        return kind.spheres if kind and self.lesions.sites in (None, kind.sites) else ()

    @property
    def draws_bodies(self) -> bool:
        """Whether each patient has a body of their own, drawn from one of our phantoms."""
        return "body" in self.population.vary and all(phantom.name for phantom in self.phantom)

    @property
    def samples_people(self) -> bool:
        """Whether the user's phantoms are a population, each of them one person."""
        return "body" in self.population.vary and not self.draws_bodies

    @property
    def covariance_cases(self) -> int:
        """Each phantom's or population's. Where bodies vary, every searched pixel is a sample."""
        return self.reading.covariance_cases or (48 if "body" in self.population.vary else 225)

    def values(self, block: Reconstruction, axis: str) -> tuple[float, ...]:
        """Give the ``iteration``, ``fwhm`` or ``beta`` values at which a block is run."""
        if not block.takes(axis):
            return (1,) if axis == "iteration" else (0.0,)
        return getattr(block, axis) or getattr(self.axes, axis) or (0.0,)

    @model_serializer(mode="wrap")
    def _as_in_a_file(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return _with_acquisition_as_written(dump(self))

    @field_validator("acquisitions")
    @classmethod
    def _acquisitions_have_names(cls, blocks: tuple[Acquisition, ...]) -> tuple[Acquisition, ...]:
        check_names(blocks)
        return blocks

    @model_validator(mode="before")
    @classmethod
    def _read_earlier_settings(cls, document: Any) -> Any:
        """Take the two settings of [lesions] that study files of release 0.1 may hold."""
        if not (
            isinstance(document, dict) and isinstance(lesions := document.get("lesions"), dict)
        ):
            return document
        document = _copied(document)
        document["lesions"].pop("min_separation_px", None)  # patients' sites are independent
        if "per_volume" in lesions:
            count = document["lesions"].pop("per_volume")
            documents.assign(document, "population.lesions_per_patient", count)
        return document

    @model_validator(mode="before")
    @classmethod
    def _name_observers(cls, document: Any) -> Any:
        """Let the observer axis hold plug-ins, by moving them to ``observers`` under a label."""
        axes = document.get("axes") if isinstance(document, dict) else None
        if not isinstance(axes, dict):
            return document
        own, labels = document.get("observers", {}), []
        if not isinstance(own, dict):
            return document
        usual = default_observers(document.get("reading"))
        for entry in listed(axes.get("observer", [*usual, *own])):
            if isinstance(entry, str) and ":" not in entry:
                labels.append(entry if entry in own else entry.strip().lower())
            else:
                labels.append(label_of(entry))
                own = own | {labels[-1]: entry}
        if not labels and isinstance(lesions := document.get("lesions", {}), dict):
            document = document | {"lesions": lesions | {"training": 0}}  # so all are measured
        return document | {"observers": own, "axes": axes | {"observer": labels}}

    @model_validator(mode="after")
    def _observers_exist(self) -> Self:
        known = [*registry.names("observer"), *self.observers]
        for name in self.axes.observer:
            if name not in known:
                remedy = documents.suggestion(name, known)
                raise ValueError(f"axes.observer: there is no observer {name!r}; {remedy}")
        if clash := self.observers.keys() & set(registry.names("observer")):
            raise ValueError(f"observers.{clash.pop()} has a built-in observer's name; rename it")
        for name in self.axes.observer:
            built_in = None if name in self.observers else registry.load("observer", name)
            check_task(name, built_in, self.reading.task)
        return self

    @model_validator(mode="after")
    def _something_is_measured(self) -> Self:
        if not (self.axes.observer or self.measure.metrics):
            raise ValueError("axes.observer is empty; name an observer, or set measure.metrics")
        if self.axes.observer and (count := self.lesions.training_count) < 2:
            raise ValueError(f"lesions.training is {count}, but observers need at least 2")
        if self.measure.whole_cases and (self.until or not self.axes.observer):
            raise ValueError("measure.whole_cases needs an observer and no [until]; remove it")
        return self

    @field_validator("axes")
    @classmethod
    def _axes_name_settings(cls, axes: Axes) -> Axes:
        for name, labels in axes.settings.items():
            if "." not in name and name != "seed":
                remedy = documents.suggestion(name, list(Axes.model_fields))
                raise ValueError(f"{name!r} is no axis and no setting's dotted name; {remedy}")
            if name == "reading.task":
                raise ValueError("reading.task cannot be an axis, as its areas differ in meaning")
            if "/" in name:
                raise ValueError(f"{name!r} holds a slash, which netCDF forbids; rename its block")
            section, last = name.partition(".")[0], name.rpartition(".")[2]
            of_block = section == "reconstruction" and ".parameters." not in name
            renames = section == "acquisition" and last == "name" and "collimator" not in name
            if section == "axes" or renames or (of_block and last in (*BLOCK_AXES, "name")):
                raise ValueError(f"{name} cannot be an axis; use the plain axes or more blocks")
            # Whoever reads the results would take the label "False" for true.
            if last in _SWITCHES and any(isinstance(label, str) for label in labels):
                raise ValueError(f"{name} takes true and false, in lower case and without quotes")
        return axes

    @model_validator(mode="after")
    def _blocks_fit(self) -> Self:
        names = [block.name for block in self.reconstruction]
        for block in self.reconstruction:
            if names.count(block.name) > 1:
                raise ValueError(f"two reconstructions are named {block.name!r}; rename one")
            for axis in ("iteration", "beta"):
                if block.takes(axis) and not (getattr(block, axis) or getattr(self.axes, axis)):
                    raise ValueError(f"reconstruction {block.name!r} needs {axis}; set axes.{axis}")
            for beta in self.values(block, "beta"):
                try:
                    block.algorithm_at(beta)
                except ValueError as error:
                    raise ValueError(f"reconstruction {block.name!r}: {error}") from None
        for axis in BLOCK_AXES:
            used = any(b.takes(axis) and not getattr(b, axis) for b in self.reconstruction)
            if any(getattr(self.axes, axis) or ()) and not used:
                raise ValueError(
                    f"axes.{axis} would have no effect, as each reconstruction sets its own or "
                    "has none; remove it"
                )
        return self

    @model_validator(mode="after")
    def _rounds_fit(self) -> Self:
        if self.until:
            self.until.check(self.lesions, self.reading, self.axes)
        return self

    @model_validator(mode="after")
    def _contrasts_fit(self) -> Self:
        lesions = self.lesions
        if (self.axes.contrast is None) == (lesions.contrasts is None):
            raise ValueError(
                "set either axes.contrast (one case set for each value) or lesions.contrasts "
                "(one set that mixes them), but not both"
            )
        strongest = max(map(abs, lesions.mixed_contrasts), default=0)
        learns = self.axes.observer and lesions.training_contrast is None
        if learns and 0 in (self.axes.contrast or (strongest,)):
            raise ValueError(
                "observers cannot learn a lesion of contrast 0; set lesions.training_contrast"
            )
        if any(contrast * (lesions.training_contrast or 0) < 0 for contrast in self.contrasts):
            raise ValueError("lesions.training_contrast must have the sign of the test contrasts")
        return self

    @model_validator(mode="after")
    def _bodies_can_vary(self) -> Self:
        if not self.samples_people:
            return self
        if any(phantom.name for phantom in self.phantom) or len(self.phantom) < _FEWEST_PEOPLE:
            raise ValueError(
                'population.vary has "body", which needs our phantoms alone, or else at least '
                f"{_FEWEST_PEOPLE} [[phantom]] blocks of files, each of one person"
            )
        if self.population.changes("sex", "girth_scale"):
            raise ValueError("population.sex and girth_scale do not apply to files; remove them")
        return self


def _with_acquisition_as_written(document: dict[str, Any]) -> dict[str, Any]:
    """Give ``acquisitions`` its name in a file, where a single one is a table."""
    written = {"acquisition" if key == "acquisitions" else key: v for key, v in document.items()}
    if len(written.get("acquisition", ())) == 1:
        (written["acquisition"],) = written["acquisition"]
    return written


def _copied(value: Any) -> Any:
    """Copy sections, tables and lists to edit them, but not what plug-ins are given."""
    if isinstance(value, Section):
        value = {key: item for key, item in value if key in value.model_fields_set}
    if isinstance(value, Mapping):
        return {
            key: dict(item) if key == "parameters" and isinstance(item, dict) else _copied(item)
            for key, item in value.items()
        }
    return [_copied(item) for item in value] if isinstance(value, list | tuple) else value


def _overlap(first: str, second: str) -> bool:
    """Whether two dotted names set the same thing, perhaps one in every block and one in one."""
    short, long = sorted((first, second), key=len)
    section, _, key = short.partition(".")
    in_blocks = section in _IN_BLOCKS and long.startswith(f"{section}.")
    return short == long or (
        in_blocks and long.endswith(f".{key}") and ".parameters." not in long.removesuffix(key)
    )
