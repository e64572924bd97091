"""What was released keeps working: commands, flags, routes, Python names, signatures and result fields.

released.json is what this file printed when it was run as a script on the release's code. An entry may
gain what it `offers`, and lose what it `requires`, but never the reverse. Never regenerate it to pass.
"""

import dataclasses
import inspect
import json
from enum import EnumType
from operator import attrgetter
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints
from unittest.mock import MagicMock

import typer

import capmend
from capmend import results
from capmend.cli import build_app
from capmend.metrics import compat
from capmend.review.server import create_app


def entry(offers=(), requires=()):
    return {"offers": sorted(offers), "requires": sorted(requires)}


def choices(kind):
    if isinstance(kind, EnumType):
        return [member.value for member in kind]
    if get_origin(kind) is Literal:
        return get_args(kind)
    return [choice for inner in get_args(kind) for choice in choices(inner)]


def commands(command, name):
    offers, requires = [], []
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        if one in arguments:
            spellings = [f"argument {arguments.index(one) + 1}"]
        else:
            spellings = [flag + " VALUE" * (not one.is_flag) for flag in (*one.opts, *one.secondary_opts)]
        offers += spellings
        offers += [f"{spellings[0]}, repeated"] * (one.multiple or one.nargs == -1)
        offers += [
            f"{spellings[0]} = {choice}" for choice in choices(get_type_hints(command.callback).get(one.name))
        ]
        requires += spellings[:1] * one.required
    yield name, entry(offers, requires)
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{name} {word}")


def routes():
    document = create_app(MagicMock(), MagicMock()).openapi()

    def fields(schema, path, only_required=False):
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        if not only_required:
            yield from (f"{path} = {value}" for value in schema.get("enum", ()))
            for inner in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
                yield from fields(inner, path)
        for name, inner in schema.get("properties", {}).items():
            if not only_required or name in schema.get("required", ()):
                yield f"{path}.{name}"
                yield from fields(inner, f"{path}.{name}", only_required)

    def body(part, path, only_required=False):
        schema = part.get("content", {}).get("application/json", {}).get("schema", {})
        return list(fields(schema, path, only_required))

    for path, methods in document["paths"].items():
        for method, route in methods.items():
            offers = body(route.get("requestBody", {}), "body")
            requires = body(route.get("requestBody", {}), "body", only_required=True)
            for status, response in route["responses"].items():
                offers += body(response, status)
            for parameter in route.get("parameters", ()):
                name = f"{parameter['in']} {parameter['name']}"
                offers += [name, *fields(parameter["schema"], name)]
                requires += [name] * parameter.get("required", False)
            yield f"{method.upper()} {path}", entry(offers, requires)


def signature(function):
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    positional = [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]
    return entry(
        [one.name for one in parameters] + [f"{name} at {place}" for place, name in enumerate(positional)],
        [one.name for one in parameters if one.default is one.empty and one.kind < one.VAR_KEYWORD],
    )


def python_names():
    yield "capmend", entry(name for name in capmend.__all__ if hasattr(capmend, name))
    for name in ("load", "train", "score", "Rules", "Model.caption", "Model.edit", "Scores.compare"):
        yield name, signature(attrgetter(name)(capmend))
    for name in compat.__all__:
        kind = getattr(compat, name)
        yield f"compat.{name}", signature(kind)
        for method, function in inspect.getmembers(kind, inspect.isfunction):
            if not method.startswith("_"):
                yield f"compat.{name}.{method}", signature(function)

    scores = capmend.score({1: "a dog", 2: "a cat"}, {1: ["a dog"], 2: ["two cats"]})
    yield "Scores", entry(name for name in set(dir(scores)) - set(dir(dict)) if not name.startswith("_"))
    yield "Scores keys", entry([*scores, *scores.diagnostics])
    kinds = [
        *vars(results).values(),
        type(scores.compare(scores)["CIDEr"]),
        get_type_hints(capmend.train)["return"],
    ]
    for kind in filter(dataclasses.is_dataclass, kinds):
        yield f"{kind.__name__} fields", entry(field.name for field in dataclasses.fields(kind))


def interface():
    return dict([*commands(typer.main.get_command(build_app()), "$ capmend"), *routes(), *python_names()])


def test_nothing_released_is_gone_and_nothing_more_is_required():
    today = interface()
    broken = []
    for name, released in json.loads(Path(__file__).with_name("released.json").read_text()).items():
        if name not in today:
            broken.append(f"{name} is gone")
            continue
        broken += [f"{name} lost {one}" for one in released["offers"] if one not in today[name]["offers"]]
        broken += [
            f"{name} requires {one}" for one in today[name]["requires"] if one not in released["requires"]
        ]
    assert broken == []


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in interface().items())
    print("{", ",\n".join(lines), "}", sep="\n")
