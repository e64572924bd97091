from tests.runs.harness import cli, command, workplace  # noqa: F401
