"""Lets fairseq read its options' types, although Python now prints `Optional[int]` as `int | None`."""

import typing
from typing import Any


def unwrap_optional_types(utils: Any) -> None:
    original = utils.interpret_dc_type

    def interpret_dc_type(field_type: Any) -> Any:
        parts = typing.get_args(field_type)
        optional = typing.get_origin(field_type) is typing.Union and parts[-1] is type(None)
        return parts[0] if optional else original(field_type)

    utils.interpret_dc_type = interpret_dc_type
