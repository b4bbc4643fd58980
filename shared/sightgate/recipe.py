"""A line's settings for one product."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import yaml
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator
from pydantic_core import ErrorDetails

from sightgate.connections import CameraSettings, Name, Outputs, Trigger
from sightgate.errors import SightgateError
from sightgate.monitor_settings import MonitorSettings
from sightgate.regions_file import Regions, read_regions
from sightgate.retraining_settings import RetrainingSettings
from sightgate.rules.aim import Aim
from sightgate.rules.judge import Policy
from sightgate.rules.products import scope_of
from sightgate.rules.shifts import Shifts
from sightgate.rules.verdict import Risk
from sightgate.runtime.card import ModelCard

_AS_WRITTEN = ("line", "product", "model", "watch", "genicam", "username", "regions")
# Before a model's id, in place of a folder.
STORED = "id:"


class Recipe(BaseModel):
    """In a file, `model` is a folder or `id:HEX`, and once released the id. None means the model's own setting."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    line: Name
    product: Name | None = None
    # A line with none holds every part, and collects labels.
    model: str | None = None
    views: Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    # Each group is modalities that show the same area, such as a photo and an X-ray.
    aligned: tuple[Annotated[tuple[Name, ...], Field(min_length=2)], ...] = ()
    # For the line's next model; the one in use keeps its own. In a file, the name of a regions file.
    regions: Regions | None = None
    watch: Path | None = None
    cameras: dict[Name, CameraSettings] = {}
    trigger: Trigger = Trigger()
    pattern: str | None = None
    deadline_seconds: Annotated[float, Field(gt=0, le=86_400)] = 60.0
    same_part_hours: Annotated[float, Field(ge=0, le=4320)] = 168.0
    risk: Risk | None = None
    max_escape_rate: Annotated[float, Field(gt=0, lt=1)] | None = None
    accepted_by: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] | None = None
    bit_depth: Annotated[int, Field(ge=8, le=16)] | None = None
    metadata: dict[str, str] = {}
    criteria: str = ""
    reviewers: Annotated[int, Field(ge=1, le=2)] = 1
    review_minutes: Annotated[float, Field(gt=0, le=525_600)] = 480.0
    audit_rate: Annotated[float, Field(ge=0, le=1)] = 0.01
    audit_minimum: Annotated[int, Field(ge=0)] = 5
    shift_starts: Annotated[tuple[Annotated[int, Field(ge=0, le=23)], ...], Field(min_length=1)] = (6, 14, 22)
    time_zone: ZoneInfo = ZoneInfo("UTC")
    monitor: MonitorSettings = MonitorSettings()
    retraining: RetrainingSettings = RetrainingSettings()
    outputs: Outputs = Outputs()
    _origin: Path | None = None

    @model_validator(mode="after")
    def _trigger_fits_cameras(self) -> Self:
        if self.trigger != Trigger() and not self.cameras:
            raise ValueError("trigger is for a line with cameras")
        if self.trigger.input and (self.trigger.every_seconds or not all(c.genicam for c in self.cameras.values())):
            raise ValueError("a trigger's input needs GenICam cameras only, and no every_seconds")
        return self

    @property
    def origin(self) -> Path | None:
        """The file or folder in which `read_recipes` would find it again."""
        return self._origin

    @property
    def scope(self) -> str:
        return scope_of(self.line, self.product)

    @property
    def shifts(self) -> Shifts:
        return Shifts(self.shift_starts, self.time_zone)

    def policy(self, card: ModelCard) -> Policy:
        risk = self.risk or card.aim.risk
        # A recipe that raises the risk level does not inherit the looser aim of the lower one.
        aim = card.aim if risk is card.aim.risk else Aim(risk=risk)
        rate = self.max_escape_rate or aim.max_escape_rate
        return Policy(risk=risk, bound=card.bound, max_escape_rate=rate, accepted_by=self.accepted_by)


def by_line(recipes: Sequence[Recipe]) -> dict[str, list[Recipe]]:
    found: dict[str, list[Recipe]] = {}
    for recipe in recipes:
        found.setdefault(recipe.line, []).append(recipe)
    return found


def make_recipe(settings: Any, source: str, file: Path | None = None) -> Recipe:
    """With the `file` that the settings were read from, a mistake is told with its line."""
    try:
        return Recipe.model_validate(settings, context={"folder": file.parent} if file else None)
    except ValidationError as error:
        tree = yaml.compose(file.read_bytes(), yaml.SafeLoader) if file else None
        problems = (f"{source}{_line_of(tree, found['loc'])}: {_problem(found)}" for found in error.errors())
        raise SightgateError(" ".join(problems)) from None


def _line_of(node: yaml.Node | None, keys: Sequence[int | str]) -> str:
    """That of the innermost key that the file has."""
    where = ""
    for name in keys:
        entries = node.value if isinstance(node, yaml.MappingNode) else ()
        key, node = next((entry for entry in entries if entry[0].value == name), (None, None))
        where = f", line {key.start_mark.line + 1}" if key else where
    return where


def _problem(found: ErrorDetails) -> str:
    keys = ".".join(map(str, found["loc"]))
    if found["type"] != "extra_forbidden":
        return f"{keys}{keys and ': '}{found['msg'].removeprefix('Value error, ')}."
    schema = Recipe.model_json_schema()
    sections = [schema] if len(found["loc"]) == 1 else schema["$defs"].values()
    typed = str(found["loc"][-1])
    known = {name for section in sections for name in section.get("properties", ())} - {typed}
    hint = [f"Did you mean {name}?" for name in difflib.get_close_matches(typed, sorted(known), 1)]
    return f"{keys}: not a setting. {hint[0] if hint else '`sightgate init` writes a recipe that shows them.'}"


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return yaml.load(file, _StrictLoader)
    except yaml.YAMLError as error:
        raise SightgateError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def recipe_files(origin: Path) -> list[Path]:
    if not origin.is_dir():
        return [origin]
    visible = (path for path in origin.iterdir() if not path.name.startswith("."))
    if not (found := sorted(path for path in visible if path.suffix.lower() in (".yaml", ".yml"))):
        raise SightgateError(f"The folder {origin} has no recipe. Their names end in .yaml or .yml.")
    return found


def read_recipes(origins: Sequence[Path]) -> list[Recipe]:
    """Each is a file, or a folder of them."""
    return [read_recipe(path, origin) for origin in origins for path in recipe_files(origin)]


def read_recipe(path: Path, origin: Path | None = None) -> Recipe:
    """Folders are relative to the file."""
    if not isinstance(settings := read_yaml(path), dict):
        raise SightgateError(f"{path} is not a recipe. It needs lines like 'line: press-1' and 'model: FOLDER'.")
    if isinstance(regions := settings.get("regions"), str):
        settings["regions"] = read_regions(path.parent / regions)
    recipe = make_recipe(settings, str(path), path)
    recipe._origin = origin or path
    watch = path.parent / recipe.watch if recipe.watch else None
    if recipe.model is not None and recipe.views:
        raise SightgateError(f"{path}: views is for a line with no model. A model knows its own views.")
    model = recipe.model if recipe.model is None or recipe.model.startswith(STORED) else str(path.parent / recipe.model)
    folders = (str(folder) if (folder := path.parent / name).is_dir() else name for name in recipe.retraining.backbones)
    retraining = recipe.retraining.model_copy(update={"backbones": tuple(folders)})
    views = recipe.views or (tuple(recipe.cameras) if recipe.cameras and model is None else None)
    return recipe.model_copy(update={"model": model, "views": views, "watch": watch, "retraining": retraining})


class _StrictLoader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys, and reads `line: 010` as 8."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        found: dict[Any, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in found:
                raise yaml.MarkedYAMLError(problem="a key is repeated or is not a name", problem_mark=key.start_mark)
            if value.tag == "tag:yaml.org,2002:null":
                raise yaml.MarkedYAMLError(problem=f"{key.value} has no value", problem_mark=key.start_mark)
            if key.value in ("metadata", "features") and isinstance(value, yaml.MappingNode):
                for _, declared in value.value:
                    declared.tag = "tag:yaml.org,2002:str"
            as_written = key.value in _AS_WRITTEN and isinstance(value, yaml.ScalarNode)
            found[key.value] = value.value if as_written else self.construct_object(value, deep=True)
        return found
