"""The base of everything that a recipe or a model folder configures."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Typed and frozen, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
