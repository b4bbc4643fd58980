"""What only the people who made and run a model can say about it."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sightgate.errors import SightgateError
from sightgate.recipe import read_yaml


class Statement(BaseModel):
    """A field's title says what is missing without it, and its description is the article that asks for it."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    provider: str = Field("", title="who provides the system", description="13")
    purpose: str = Field("", title="the intended purpose", description="13")
    hazards: str = Field("", title="what an escape could lead to, and who accepts that risk", description="9")
    data_origin: str = Field("", title="where and how the training images were taken", description="10")
    labelling: str = Field("", title="who labelled the training images, and how", description="10")


def read_statement(path: Path) -> Statement:
    try:
        return Statement.model_validate(read_yaml(path))
    except ValidationError as error:
        wrong = ".".join(map(str, error.errors()[0]["loc"])) or "its content"
        raise SightgateError(
            f"{path}: {wrong} is wrong. A statement has text under {', '.join(Statement.model_fields)}."
        ) from error
