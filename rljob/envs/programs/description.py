"""A program's first reply, which gives its spaces."""

import math
from typing import Annotated, Any, Literal

from gymnasium import Space
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError
from pydantic.alias_generators import to_camel

from rljob import spaces
from rljob.spaces.entities import USUAL_LIMIT

_Bound = float | Literal["inf", "-inf"]
_Dtype = Literal[
    "float32", "float64", "uint8", "uint16", "uint32", "int8", "int16", "int32", "int64"
]


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True)


class _Box(_Part):
    type: Literal["Box"]
    shape: list[PositiveInt]
    low: list[_Bound] | _Bound = "-inf"
    high: list[_Bound] | _Bound = "inf"
    dtype: _Dtype = "float32"

    def model_post_init(self, _: Any) -> None:
        size = math.prod(self.shape)
        for name in ("low", "high"):
            if not isinstance(bound := getattr(self, name), list):
                bound = [bound]
            elif len(bound) not in (1, size):
                raise ValueError(f"{name} must be one number, or a flat list of {size}")
            if not self.dtype.startswith("float") and any(isinstance(each, str) for each in bound):
                raise ValueError(f"{name} must be given, and finite, for {self.dtype}")


class _Discrete(_Part):
    type: Literal["Discrete"]
    n: PositiveInt
    start: int = 0
    dtype: Literal["int64"] = "int64"


class _MultiDiscrete(_Part):
    type: Literal["MultiDiscrete"]
    nvec: list[PositiveInt]
    start: list[int] | None = None
    dtype: Literal["int64"] = "int64"


class _MultiBinary(_Part):
    type: Literal["MultiBinary"]
    shape: list[PositiveInt]


class _Text(_Part):
    type: Literal["Text"]
    max_length: PositiveInt = spaces.UNDECLARED_TEXT_LENGTH
    min_length: NonNegativeInt = 0
    characters: str = "abcdefghijklmnopqrstuvwxyz"


class _Entities(_Part):
    type: Literal["Sequence", "Graph"]
    space: "_Space"
    edge_space: "_Space | None" = None
    limit: PositiveInt = USUAL_LIMIT


class _Dict(_Part):
    type: Literal["Dict"]
    spaces: dict[str, "_Space"]


class _Tuple(_Part):
    type: Literal["Tuple"]
    spaces: list["_Space"]


_Space = Annotated[
    _Box | _Discrete | _MultiDiscrete | _MultiBinary | _Text | _Entities | _Dict | _Tuple,
    Field(discriminator="type"),
]


class _Description(_Part):
    observation_space: _Space
    action_space: _Space
    attributes: dict[str, int | float] = {}


def read(reply: object) -> tuple[Space, Space, dict[str, float]]:
    """Its two spaces and its attributes. Raises ValueError with the field that is wrong."""
    try:
        described = _Description.model_validate(reply).model_dump(by_alias=True)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {cause}") from None
    found = []
    for field in ("observationSpace", "actionSpace"):
        try:
            found.append(spaces.from_json(described[field]))
        except ValueError as error:
            raise ValueError(f"{field}: {error}") from None
    return found[0], found[1], described["attributes"]
