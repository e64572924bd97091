"""Switching off the telemetry of the libraries that capmend uses."""

import os

OPT_OUTS = {
    "ORT_DISABLE_TELEMETRY": "1",  # ONNX Runtime's Privacy.md
    "HF_HUB_DISABLE_TELEMETRY": "1",  # huggingface_hub, hf-xet and transformers
    "RAY_USAGE_STATS_ENABLED": "0",
}


def disable_telemetry() -> None:
    """The libraries read these as they load, and child processes inherit them. A user's own value stands."""
    for variable, value in OPT_OUTS.items():
        os.environ.setdefault(variable, value)
