"""The base of everything that a campaign file configures."""

from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python


def _mentions(annotation: Any, kinds: tuple[Any, ...]) -> bool:
    return annotation in kinds or any(_mentions(part, kinds) for part in get_args(annotation))


def choices_of(annotation: Any) -> tuple[Any, ...]:
    """The values that a type spells out: those of `bool` and of each `Literal`, also inside a union."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return choices_of(parts[0])
    if origin in (Union, UnionType):
        return tuple(value for part in parts for value in choices_of(part))
    return (False, True) if annotation is bool else parts if origin is Literal else ()


class Added:
    """Marks an option that was added to an existing class, as in `noise: Annotated[float, Added] = 0`.

    While the option has its default it is left out of a trial's key, so finished trials stay valid. That default must
    give the earlier numbers, and can never change.
    """


class Options(BaseModel):
    """Immutable, typed and validated keys. An unknown key is an error."""

    model_config = ConfigDict(
        frozen=True,
        validate_by_name=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        protected_namespaces=(),
    )

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_one(cls, value: Any, info: ValidationInfo) -> Any:
        values = value if isinstance(value, list | tuple) else [value]
        annotation = cls.model_fields[info.field_name or ""].annotation
        numeric = _mentions(annotation, (int, float)) and not _mentions(annotation, (bool, Any))
        if numeric and any(isinstance(each, bool) for each in values):
            raise ValueError("true and false are not allowed here; put quotes around them if they are text")
        return value


def _is_added(field: FieldInfo) -> bool:
    """Whether a field is marked `Added`, in any spelling: also as `Added()`, or inside a union."""

    def marks(part: Any) -> bool:
        return part is Added or isinstance(part, Added) or any(map(marks, get_args(part)))

    return any(map(marks, [field.annotation, *field.metadata]))


def added_keys(options: Options) -> set[str]:
    return {key for key, field in type(options).model_fields.items() if _is_added(field)}


def keyed(options: Options, values: dict[str, Any] | None = None) -> dict[str, Any]:
    """The options that go into a trial's key, as JSON: all but the `Added` fields that have their default.

    `values` are the options as JSON, if the caller has them already.
    """
    values = options.model_dump(mode="json") if values is None else dict(values)
    for key, field in type(options).model_fields.items():
        value = getattr(options, key)
        if _is_added(field) and to_jsonable_python(value) == to_jsonable_python(
            field.get_default(call_default_factory=True)
        ):
            values.pop(key, None)
        elif isinstance(value, Options) and isinstance(values.get(key), dict):
            values[key] = keyed(value, values[key])
    return values
