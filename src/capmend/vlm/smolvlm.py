"""SmolVLM on the CPU: int8 on ONNX Runtime, one image a thread, with no import of transformers."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from PIL import Image
from tokenizers import Tokenizer

from capmend.support.machine import cores
from capmend.vision.features import content_key
from capmend.vision.runtime import session
from capmend.vlm.files import WEIGHTS, ModelFiles
from capmend.vlm.local import LocalView
from capmend.vlm.packing import Tokens, packs
from capmend.vlm.smolvlm_graphs import BLOCK, SmolVLMGraphs, rotation

METHOD = "rotated-int8-1"  # changes whenever the graphs do
# Its chat template around one image that is not split.
OPENING, AFTER_IMAGE = "<|im_start|>User:<fake_token_around_image><global-img>", "<fake_token_around_image>"
CLOSING = "<end_of_utterance>\nAssistant:"
HIDDEN = -1e9  # added to the score of a token that must not be attended to
ROWS = 32  # distributions at a time
REMEMBERED = 1024  # encoded images, of 250 kB each, for captions of one image that lie far apart
MOST_THREADS = 8  # each holds about 150 MB while it encodes

Past = list[tuple[np.ndarray, np.ndarray]]  # each layer's keys and values


def has_fast_path(files: ModelFiles) -> bool:
    """SmolVLM's small models and their fine-tunes, whose shapes the graphs are written for."""
    text, vision = files.config.get("text_config", {}), files.config.get("vision_config", {})
    return (
        files.config.get("model_type") == "idefics3"
        and files.weights == (WEIGHTS,)
        and (text.get("model_type"), text.get("head_dim"), vision.get("hidden_size")) == ("llama", BLOCK, 768)
        and "rope_theta" in text
        and not text.get("rope_scaling")
    )


class SmolVLM:
    multilingual = False

    def __init__(self, files: ModelFiles) -> None:
        self.files = files
        self.identity = f"{files.digest}-{METHOD}"
        self.size = files.config["vision_config"]["image_size"]
        self.parallel = min(cores(), MOST_THREADS)
        self._network: Network | None = None
        self._encoded: dict[str, np.ndarray] = {}  # the least recently used first
        self._lock = threading.Lock()

    def look(self, picture: Image.Image) -> "SmolView":
        key = content_key(repr(picture.size).encode() + picture.tobytes())
        with self._lock:
            network = self._network = self._network or Network(self.files, self.identity)
            image = self._encoded.pop(key, None)
        image = network.encode(picture) if image is None else image
        with self._lock:
            self._encoded[key] = image
            if len(self._encoded) > REMEMBERED:
                del self._encoded[next(iter(self._encoded))]
        return SmolView(network, image)


class Network:
    def __init__(self, files: ModelFiles, key: str) -> None:
        graphs = self.graphs = SmolVLMGraphs(files.folder / WEIGHTS, files.config)

        def part(name: str, build: Callable[[], bytes]) -> Callable[..., list[np.ndarray]]:
            return partial(session(f"{key}/{name}", build, arena=False).run, None)

        self.stem, self.connector = part("stem", graphs.stem), part("connector", graphs.connector)
        self.vision = [
            part(f"vision-{i}", partial(graphs.vision_layer, i))
            for i in range(graphs.vision.get("num_hidden_layers", 12))
        ]
        self.text = [
            part(f"text-{i}", partial(graphs.text_layer, i)) for i in range(graphs.text["num_hidden_layers"])
        ]
        self.output = part("output", graphs.output)
        self.embeddings = graphs.embeddings()
        self.template = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
        self.plain = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
        self.plain.encode_special_tokens = True  # a caption that spells out a special token stays text
        self.shuffle = files.config["scale_factor"]
        self.preprocessing = json.loads((files.folder / "preprocessor_config.json").read_bytes())
        self.frequencies = float(graphs.text["rope_theta"]) ** -np.linspace(
            0, 1, graphs.head // 2, endpoint=False
        )

    def encode(self, picture: Image.Image) -> np.ndarray:
        """The image as the language model's input vectors."""
        size, patch, shuffle = (
            self.graphs.vision["image_size"],
            self.graphs.vision["patch_size"],
            self.shuffle,
        )
        pixels = np.asarray(picture.resize((size, size), self.preprocessing["resample"])) / 255
        pixels = (pixels - self.preprocessing["image_mean"]) / self.preprocessing["image_std"]
        side = size // patch
        patches = pixels.reshape(side, patch, side, patch, 3).transpose(0, 2, 4, 1, 3).reshape(side**2, -1)
        (tokens,) = self.stem({"patches": patches.astype(np.float32)})
        for layer in self.vision:
            (tokens,) = layer({"tokens": tokens})
        blocks = tokens.reshape(side // shuffle, shuffle, side // shuffle, shuffle, -1).transpose(
            0, 2, 1, 3, 4
        )
        return self.connector({"tokens": blocks.reshape(side**2, -1)})[0]

    def embed(self, tokens: Sequence[int] | np.ndarray) -> np.ndarray:
        return self.embeddings[np.asarray(tokens)].astype(np.float32)

    def special(self, text: str) -> list[int]:
        return self.template.encode(text, add_special_tokens=False).ids

    def forward(
        self, inputs: np.ndarray, depths: np.ndarray, visible: np.ndarray, past: Past
    ) -> Iterator[list[np.ndarray]]:
        """Each layer's states, keys and values. Every input sees all of `past`."""
        before = past[0][0].shape[1]
        angles = (before + depths)[:, None] * self.frequencies
        mask = np.pad(np.where(visible, 0, HIDDEN), ((0, 0), (before, 0)))
        shared = {
            "cosines": np.tile(np.cos(angles), 2),
            "sines": np.concatenate([-np.sin(angles), np.sin(angles)], 1),
            "mask": np.tile(mask, (self.graphs.heads // self.graphs.groups, 1)),
        }
        shared = {name: array.astype(np.float32) for name, array in shared.items()}
        states = inputs @ rotation(self.graphs.width)
        for layer, (keys, values) in zip(self.text, past, strict=True):
            results = layer({"states": states, "keys": keys, "values": values, **shared})
            states = results[0]
            yield results


class SmolView(LocalView):
    def __init__(self, network: Network, image: np.ndarray) -> None:
        self.network = network
        before, after = (network.embed(network.special(text)) for text in (OPENING, AFTER_IMAGE))
        inputs = np.concatenate([before, image, after])
        nothing = np.zeros((network.graphs.groups, 0, network.graphs.head), np.float32)
        layers = network.forward(
            inputs,
            np.arange(len(inputs)),
            np.tri(len(inputs), dtype=bool),
            [(nothing, nothing)] * len(network.text),
        )
        self.past = [(keys, values) for _, keys, values in layers]
        self.closing = network.special(CLOSING)

    def turn(self, request: str, reply: str = "") -> Tokens:
        asked, said = (
            self.network.plain.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids
            for text in (request, reply and f" {reply}")
        )
        return (*asked, *self.closing, *said)

    def word(self, token: int) -> str:
        return self.network.plain.decode([token])

    def distributions(self, sequences: Sequence[Tokens]) -> Iterator[tuple[Tokens, np.ndarray]]:
        waiting = set(sequences)
        for pack in packs(sequences):
            for results in self.network.forward(
                self.network.embed(pack.tokens), pack.depths, pack.visible, self.past
            ):
                states = results[0]
            ends = [path for path in pack.nodes if path in waiting]
            waiting.difference_update(ends)
            for start in range(0, len(ends), ROWS):
                paths = ends[start : start + ROWS]
                (rows,) = self.network.output({"states": states[[pack.nodes[path] for path in paths]]})
                yield from zip(paths, rows, strict=True)
