"""The long test of a vision-language model, which `capmend inspect --vlm` prints."""

import json
import time

from capmend.pipeline.model import load
from capmend.support.files import write_text
from capmend.vlm import DEFAULT_VLM, trial


def rate(name: str, device: str) -> dict[str, float]:
    """Shares from 0 to 1, and seconds. It stores the calibration of any model but the default."""
    model = load(vlm=name, device=device)
    vlm = model.vlm
    assert vlm
    answers = trial.examine(vlm, trial.LONG, [*trial.FACTS])
    if name != DEFAULT_VLM:
        vlm.floor = trial.earned_floor(answers)
        write_text(trial.calibration_file(vlm), json.dumps({"floor": vlm.floor}))
    shares = {kind: [answer.right for answer in answers if answer.kind == kind] for kind in trial.FACTS}

    pictures, true, false = [], [], []
    for (scene, twin), kind in zip(trial.scenes(trial.LONG), [*trial.FACTS] * trial.LONG, strict=False):
        pictures.append(trial.draw(scene))
        true.append(trial.CAPTION.format_map(scene))
        false.append(trial.CAPTION.format_map(scene | {kind: twin[kind]}))
    for label, captions in (("faults_found", false), ("false_alarms", true)):
        started = time.monotonic()
        shares[label] = [
            any(claim.doubted for claim in row.claims) for row in model.check(pictures, captions)
        ]
    seconds = (time.monotonic() - started) / trial.LONG  # for a true caption, with every model loaded
    return {label: sum(hits) / len(hits) for label, hits in shares.items()} | {"seconds_a_caption": seconds}
