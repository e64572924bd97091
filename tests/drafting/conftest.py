from tests.teaching.conftest import school, toy_starter  # noqa: F401
