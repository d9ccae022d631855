"""Command classes that skip typer's conversion of the parameter values that need none.

typer converts every value with pydantic, even None. Importing pydantic takes longer than importing typer.
"""

from functools import partial
from typing import Any

from typer.core import TyperCommand, TyperGroup


class _ConversionSkipping:
    def parse_args(self: Any, ctx: Any, args: list[str]) -> Any:
        for parameter in self.get_params(ctx):
            parameter.process_value = partial(_process_value, parameter)
        return super().parse_args(ctx, args)  # type: ignore[misc]


class FastStartCommand(_ConversionSkipping, TyperCommand):
    """A command that imports pydantic only for a number, a path or an invalid value."""


class FastStartGroup(_ConversionSkipping, TyperGroup):
    """A group of commands that does the same for its own options."""


def _process_value(parameter: Any, context: Any, value: Any) -> Any:
    if not _is_converted(parameter, value):
        return type(parameter).process_value(parameter, context, value)
    return parameter.callback(context, parameter, value) if parameter.callback else value


def _is_converted(parameter: Any, value: Any) -> bool:
    """Return True if `value` is valid for `parameter`, and already has its annotated type."""
    if value is None:
        return not parameter.required
    descriptor = getattr(parameter, "type_descriptor", None)  # undocumented, so a later typer may lack it
    if descriptor is None:
        return False
    if descriptor.annotation == list[str]:
        return type(value) is list and bool(value)
    if type(value) is str:
        choices = [choice for choice in descriptor.choices or () if type(choice) is str]  # not enum members
        return descriptor.annotation is str or value in choices
    return type(value) is descriptor.annotation and value == parameter.default
