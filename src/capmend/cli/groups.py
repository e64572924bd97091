"""Groups of options. A group is a dataclass with a field for each option, and its own heading in `--help`."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

from typer.core import TyperCommand


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each group as options, and give the command the group as one argument."""
    own = inspect.signature(command).parameters
    groups = {name: one.annotation for name, one in own.items() if hasattr(one.annotation, "heading")}
    flat = [
        option.replace(kind=option.KEYWORD_ONLY)
        for name, one in own.items()
        for option in (inspect.signature(groups[name]).parameters.values() if name in groups else [one])
    ]

    @wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    call.__annotations__ = {option.name: option.annotation for option in flat}
    vars(call).update(
        __signature__=inspect.Signature(flat),
        headings={field.name: group.heading for group in groups.values() for field in fields(group)},
    )
    return call


class GroupedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        headings, sections = getattr(self.callback, "headings", {}), defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = f"{parameter.param_type_name.title()}s"  # Arguments or Options
                sections[headings.get(parameter.name, usual)].append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
