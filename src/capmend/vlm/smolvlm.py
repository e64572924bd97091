"""SmolVLM on the CPU: int8 on ONNX Runtime, one image a thread, with no import of transformers."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
from PIL import Image
from tokenizers import Tokenizer

from capmend.support.machine import cores
from capmend.vision.features import content_key
from capmend.vision.runtime import session
from capmend.vlm.files import WEIGHTS, ModelFiles
from capmend.vlm.interface import Prompt, Reply
from capmend.vlm.local import LocalView
from capmend.vlm.packing import Tokens, packs
from capmend.vlm.smolvlm_graphs import BLOCK, SmolVLMGraphs, rotation
from capmend.vlm.writing import Writer

METHOD = "rotated-int8-1"  # changes whenever the graphs' results do
# Its chat template around one image that is not split.
OPENING, AFTER_IMAGE = "<|im_start|>User:<fake_token_around_image><global-img>", "<fake_token_around_image>"
END = "<end_of_utterance>"
CLOSING = f"{END}\nAssistant:"
HIDDEN = -1e9  # added to the score of a token that must not be attended to
ROWS = 32  # distributions at a time
REMEMBERED = 1024  # encoded images, of 250 kB each, for captions of one image that lie far apart
MOST_THREADS = 8  # each holds about 150 MB while it encodes

Past = list[tuple[np.ndarray, np.ndarray]]  # each layer's keys and values
Attend = Callable[..., np.ndarray]  # from a layer's number, queries, keys and values, to (n, width)


def has_fast_path(files: ModelFiles) -> bool:
    """SmolVLM's small models and their fine-tunes, whose shapes the graphs are written for."""
    text, vision = files.config.get("text_config", {}), files.config.get("vision_config", {})
    return (
        files.config.get("model_type") in ("idefics3", "smolvlm")
        and files.weights == (WEIGHTS,)
        and (text.get("model_type"), text.get("head_dim"), vision.get("hidden_size")) == ("llama", BLOCK, 768)
        and "rope_theta" in text
        and not text.get("rope_scaling")
    )


class SmolVLM:
    multilingual = False
    batch = 16  # each reply holds about 25 MB
    floor = -np.inf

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
        return SmolView(network, image, self.floor)

    def write(self, views: Sequence["SmolView"], prompts: Sequence[Prompt]) -> list[Reply]:
        writers = [Writer(view, prompt) for view, prompt in zip(views, prompts, strict=True)]
        unread = {i: view.turn(prompts[i].request, prompts[i].beginning) for i, view in enumerate(views)}
        caches = [Cache(view.past, len(unread[i]) + prompts[i].most_tokens) for i, view in enumerate(views)]
        while unread:
            rows = views[0].network.advance([caches[i] for i in unread], list(unread.values()))
            going = [i for i, row in zip(unread, rows, strict=True) if writers[i].goes_on(row)]
            unread = {i: (writers[i].tokens[-1],) for i in going}
        return [writer.reply for writer in writers]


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
            (
                part(f"projections-{i}", partial(graphs.projections, i)),
                part(f"feed-forward-{i}", partial(graphs.feed_forward, i)),
            )
            for i in range(graphs.text["num_hidden_layers"])
        ]
        self.attention = part("attention", graphs.attention)
        self.output = part("output", graphs.output)
        self.embeddings = graphs.embeddings()
        self.template = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
        self.plain = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
        self.plain.encode_special_tokens = True  # a caption that spells out a special token stays text
        self.files = files
        self.frequencies = float(graphs.text["rope_theta"]) ** -np.linspace(
            0, 1, graphs.head // 2, endpoint=False
        )

    def encode(self, picture: Image.Image) -> np.ndarray:
        """The image as the language model's input vectors."""
        size, patch = self.graphs.vision["image_size"], self.graphs.vision["patch_size"]
        side, shuffle = size // patch, self.files.config["scale_factor"]
        (tokens,) = self.stem({"patches": self.files.patches(picture, size, patch)})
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

    def _layers(self, states: np.ndarray, places: np.ndarray, attend: Attend) -> np.ndarray:
        angles = places[:, None] * self.frequencies
        rotary = {
            "cosines": np.tile(np.cos(angles), 2).astype(np.float32),
            "sines": np.concatenate([-np.sin(angles), np.sin(angles)], 1).astype(np.float32),
        }
        for depth, (projections, feed_forward) in enumerate(self.text):
            mixed = attend(depth, *projections({"states": states, **rotary}))
            (states,) = feed_forward({"states": states, "mixed": mixed})
        return states

    def _mask(self, visible: np.ndarray, before: int) -> np.ndarray:
        mask = np.pad(np.where(visible, 0, HIDDEN), ((0, 0), (before, 0))).astype(np.float32)
        return np.tile(mask, (self.graphs.heads // self.graphs.groups, 1))

    def forward(
        self,
        inputs: np.ndarray,
        depths: np.ndarray,
        visible: np.ndarray,
        past: Past,
        kept: Past | None = None,
    ) -> np.ndarray:
        """The last states of one image's inputs, which all see `past`. `kept` gets the longer past."""
        before = past[0][0].shape[1]
        mask = self._mask(visible, before)

        def attend(depth: int, queries: np.ndarray, *new: np.ndarray) -> np.ndarray:
            keys, values = (np.concatenate(pair, 1) for pair in zip(past[depth], new, strict=True))
            if kept is not None:
                kept.append((keys, values))
            return self.attention({"queries": queries, "keys": keys, "values": values, "mask": mask})[0]

        return self._layers(inputs @ rotation(self.graphs.width), before + depths, attend)

    def advance(self, caches: Sequence["Cache"], tokens: Sequence[Tokens]) -> np.ndarray:
        """Add tokens to each cache, and give the log-probabilities of the next.

        The weights are read once for all. Their products are whole numbers, and the rest is computed for
        each cache alone, so no result depends on the batch.
        """
        bounds = list(pairwise([0, *accumulate(map(len, tokens))]))
        places = np.concatenate([cache.grow(len(new)) for cache, new in zip(caches, tokens, strict=True)])
        states = np.concatenate([self.embed(new) @ rotation(self.graphs.width) for new in tokens])

        def attend(depth: int, *projected: np.ndarray) -> np.ndarray:
            return np.concatenate(
                [
                    cache.attend(depth, *(each[:, start:end] for each in projected))
                    for cache, (start, end) in zip(caches, bounds, strict=True)
                ]
            )

        states = self._layers(states, places, attend)
        return self.output({"states": states[[end - 1 for _, end in bounds]]})[0]


class Cache:
    """The keys and values of a reply under way, with room to grow, so that no step copies them."""

    def __init__(self, past: Past, room: int) -> None:
        groups, self.length, head = past[0][0].shape
        self.keys, self.values = np.empty((2, len(past), groups, self.length + room, head), np.float32)
        for depth, (keys, values) in enumerate(past):
            self.keys[depth, :, : self.length], self.values[depth, :, : self.length] = keys, values

    def grow(self, count: int) -> np.ndarray:
        """The places of so many more tokens."""
        self.length += count
        return np.arange(self.length - count, self.length)

    def attend(self, depth: int, queries: np.ndarray, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
        (heads, count, head), end = queries.shape, self.length
        self.keys[depth, :, end - count : end], self.values[depth, :, end - count : end] = keys, values
        queries = np.ascontiguousarray(queries).reshape(len(keys), -1, head)
        scores = queries @ self.keys[depth, :, :end].transpose(0, 2, 1)
        if count > 1:
            scores.reshape(heads, count, end)[..., -count:][:, ~np.tri(count, dtype=bool)] = HIDDEN
        weights = np.exp(scores - scores.max(2, keepdims=True))
        mixed = weights @ self.values[depth, :, :end] / weights.sum(2, keepdims=True)
        return mixed.reshape(heads, count, head).transpose(1, 0, 2).reshape(count, -1)


class SmolView(LocalView):
    def __init__(self, network: Network, image: np.ndarray, floor: float) -> None:
        self.network, self.floor = network, floor
        before, after = (network.embed(network.special(text)) for text in (OPENING, AFTER_IMAGE))
        inputs = np.concatenate([before, image, after])
        nothing = np.zeros((network.graphs.groups, 0, network.graphs.head), np.float32)
        self.past: Past = []
        network.forward(
            inputs,
            np.arange(len(inputs)),
            np.tri(len(inputs), dtype=bool),
            [(nothing, nothing)] * len(network.text),
            self.past,
        )
        self.closing, self.ends = network.special(CLOSING), network.special(END)

    def turn(self, request: str, reply: str = "") -> Tokens:
        asked, said = (
            self.network.plain.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids
            for text in (request, reply and f" {reply}")
        )
        return (*asked, *self.closing, *said)

    def text(self, tokens: Sequence[int]) -> str:
        return self.network.plain.decode(tokens)

    def distributions(self, sequences: Sequence[Tokens]) -> Iterator[tuple[Tokens, np.ndarray]]:
        waiting = set(sequences)
        for pack in packs(sequences):
            states = self.network.forward(
                self.network.embed(pack.tokens), pack.depths, pack.visible, self.past
            )
            ends = [path for path in pack.nodes if path in waiting]
            waiting.difference_update(ends)
            for start in range(0, len(ends), ROWS):
                paths = ends[start : start + ROWS]
                (rows,) = self.network.output({"states": states[[pack.nodes[path] for path in paths]]})
                yield from zip(paths, rows, strict=True)
