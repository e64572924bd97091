"""SmolVLM (Idefics3: a SigLIP tower, a projection and a Llama) as int8 ONNX graphs, a layer each.

Llama's activations have outliers that eight bits cannot hold. As in QuaRot (Ashkboos et al., 2024), every
quantised input is first rotated, which spreads them over all channels and leaves the function the same.
"""

from functools import cache
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (it gives numpy the bfloat16 of the weights)
import numpy as np
from safetensors import SafetensorError, safe_open

from capmend.errors import ResourceError
from capmend.vision.graph import Graph, weight_codes

BLOCK = 64  # channels that are rotated together at run time, where no weight can absorb the rotation
LEVELS = 127
VISION, TEXT = "model.vision_model", "model.text_model"


@cache
def rotation(size: int) -> np.ndarray:
    """A fixed random orthogonal matrix. The legacy generator's stream never changes."""
    q, r = np.linalg.qr(np.random.RandomState(0).standard_normal((size, size)))
    return (q * np.sign(np.diag(r))).astype(np.float32)


def _blockwise(weight: np.ndarray, size: int) -> np.ndarray:
    """`weight` for inputs whose every `size` channels were rotated."""
    return (weight.reshape(-1, size) @ rotation(size)).reshape(weight.shape)


def _rotated(g: Graph, x: str, width: int) -> str:
    blocks = g("MatMul", g("Reshape", x, np.array([-1, BLOCK])), rotation(BLOCK))
    return g("Reshape", blocks, np.array([-1, width]))


def _quantised(g: Graph, x: str) -> tuple[str, str]:
    """Each token has a scale of its own, so no result depends on what was packed beside it."""
    peak = g("Add", g("ReduceMax", g("Abs", x), np.array([-1])), np.array(1e-9, np.float32))
    return g(
        "QuantizeLinear", g("Div", x, peak), np.array(1 / LEVELS, np.float32), np.array(128, np.uint8)
    ), peak


def _product(g: Graph, x: tuple[str, str], weight: np.ndarray) -> str:
    codes, scale = weight_codes(weight)
    operands = (x[0], codes, np.array(1 / LEVELS, np.float32), scale, np.array(128, np.uint8))
    return g("Mul", g("MatMulIntegerToFloat", *operands, domain="com.microsoft"), x[1])


class SmolVLMGraphs:
    def __init__(self, weights: Path, config: dict[str, Any]) -> None:
        self.weights = weights
        # SmolVLM2 leaves out the settings that have their defaults in transformers.
        self.vision = {"layer_norm_eps": 1e-6, "intermediate_size": 3072} | config["vision_config"]
        self.text = config["text_config"]
        self.width = self.text["hidden_size"]
        self.heads, self.groups = self.text["num_attention_heads"], self.text["num_key_value_heads"]
        self.head = self.width // self.heads

    def _stored(self, name: str) -> np.ndarray:
        try:
            with safe_open(self.weights, "numpy") as file:
                return file.get_tensor(name)
        except SafetensorError as error:
            raise ResourceError(f"{self.weights} is damaged, or not SmolVLM's: {error}") from error

    def tensor(self, name: str) -> np.ndarray:
        return self._stored(name).astype(np.float32)

    def embeddings(self) -> np.ndarray:
        """As they are stored, which is half the size."""
        return self._stored(f"{TEXT}.embed_tokens.weight")

    def _pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def stem(self) -> bytes:
        g = Graph()
        weight, bias = self._pair(f"{VISION}.embeddings.patch_embedding")
        weight = weight.reshape(len(weight), -1)
        tokens = g.linear(
            "patches", weight, bias + self.tensor(f"{VISION}.embeddings.position_embedding.weight")
        )
        return g.serialise({"patches": ["n", weight.shape[1]]}, [tokens])

    def vision_layer(self, depth: int) -> bytes:
        g, name, width = Graph(), f"{VISION}.encoder.layers.{depth}", self.vision["hidden_size"]

        def normed(x: str, norm: str) -> tuple[str, str]:
            x = g(
                "LayerNormalization", x, *self._pair(f"{name}.{norm}"), epsilon=self.vision["layer_norm_eps"]
            )
            return _quantised(g, _rotated(g, x, width))

        def linear(x: tuple[str, str], layer: str) -> str:
            weight, bias = self._pair(f"{name}.{layer}")
            return g("Add", _product(g, x, _blockwise(weight, BLOCK)), bias)

        x = normed("tokens", "layer_norm1")
        qkv = (g("Unsqueeze", linear(x, f"self_attn.{part}_proj"), np.array([0])) for part in "qkv")
        mixed = g(
            "MultiHeadAttention", *qkv, num_heads=self.vision["num_attention_heads"], domain="com.microsoft"
        )
        y = g("Add", "tokens", linear(_quantised(g, _rotated(g, mixed, width)), "self_attn.out_proj"))
        hidden = _rotated(
            g, g.gelu(linear(normed(y, "layer_norm2"), "mlp.fc1")), self.vision["intermediate_size"]
        )
        return g.serialise({"tokens": ["n", width]}, [g("Add", y, linear(_quantised(g, hidden), "mlp.fc2"))])

    def connector(self) -> bytes:
        """From the tower's tokens, already in the order of the pixel shuffle, to the language model's."""
        g = Graph()
        weight = self.tensor("model.connector.modality_projection.proj.weight")
        norm = self._pair(f"{VISION}.post_layernorm")
        x = g("LayerNormalization", "tokens", *norm, epsilon=self.vision["layer_norm_eps"])
        x = g("MatMul", g("Reshape", x, np.array([-1, weight.shape[1]])), weight.T)
        return g.serialise({"tokens": ["n", self.vision["hidden_size"]]}, [x])

    def _normed(self, g: Graph, x: str) -> tuple[str, str]:
        """RMS normalisation commutes with the rotation, once its gain has moved into the next weights."""
        ones = np.ones(self.width, np.float32)
        return _quantised(g, g("SimplifiedLayerNormalization", x, ones, epsilon=self.text["rms_norm_eps"]))

    def _reading(self, name: str, norm: str) -> np.ndarray:
        return (self.tensor(f"{name}.weight") * self.tensor(f"{norm}.weight")) @ rotation(self.width)

    # A layer of the language model is three graphs, as attention alone must keep the images of a batch apart.

    def projections(self, depth: int) -> bytes:
        """Each token's queries, keys and values, as (heads, n, head)."""
        g, name, head = Graph(), f"{TEXT}.layers.{depth}", self.head
        q, k, v = (self._reading(f"{name}.self_attn.{x}_proj", f"{name}.input_layernorm") for x in "qkv")
        x = self._normed(g, "states")

        def heads(weight: np.ndarray) -> str:
            return g(
                "Transpose", g("Reshape", _product(g, x, weight), np.array([0, -1, head])), perm=[1, 0, 2]
            )

        def placed(y: str) -> str:  # rotary positions; `sines` holds the sign of each half
            swapped = g("Gather", g("Reshape", y, np.array([0, 0, 2, -1])), np.array([1, 0]), axis=2)
            return g(
                "Add", g("Mul", y, "cosines"), g("Mul", g("Reshape", swapped, np.array([0, 0, -1])), "sines")
            )

        outputs = [placed(heads(q * head**-0.5)), placed(heads(k)), heads(_blockwise(v.T, head).T)]
        return g.serialise(
            {"states": ["n", self.width], "cosines": ["n", head], "sines": ["n", head]}, outputs
        )

    def attention(self) -> bytes:
        """For one image's tokens. `keys` and `values` are all that they may see, their own too."""
        g, head = Graph(), self.head
        queries = g("Reshape", "queries", np.array([self.groups, -1, head]))
        scores = g("Add", g("MatMul", queries, g("Transpose", "keys", perm=[0, 2, 1])), "mask")
        mixed = g("Reshape", g("MatMul", g("Softmax", scores), "values"), np.array([self.heads, -1, head]))
        mixed = g("Reshape", g("Transpose", mixed, perm=[1, 0, 2]), np.array([0, -1]))
        seen: list[str | int] = [self.groups, "all", head]
        inputs: dict[str, list[str | int]] = {"queries": [self.heads, "n", head], "mask": ["rows", "all"]}
        return g.serialise(inputs | {"keys": seen, "values": seen}, [mixed])

    def feed_forward(self, depth: int) -> bytes:
        """The new states, from the old and from what attention gave."""
        g, name, back = Graph(), f"{TEXT}.layers.{depth}", rotation(self.width).T
        out = back @ _blockwise(self.tensor(f"{name}.self_attn.o_proj.weight"), self.head)
        y = g("Add", "states", _product(g, _quantised(g, "mixed"), out))
        x = self._normed(g, y)
        gate, up = (
            _product(g, x, self._reading(f"{name}.mlp.{part}_proj", f"{name}.post_attention_layernorm"))
            for part in ("gate", "up")
        )
        down = back @ _blockwise(self.tensor(f"{name}.mlp.down_proj.weight"), BLOCK)
        hidden = _rotated(g, g("Mul", g("Mul", gate, g("Sigmoid", gate)), up), down.shape[1])
        y = g("Add", y, _product(g, _quantised(g, hidden), down))
        return g.serialise({"states": ["n", self.width], "mixed": ["n", self.width]}, [y])

    def output(self) -> bytes:
        g = Graph()
        logits = _product(g, self._normed(g, "states"), self._reading("lm_head", f"{TEXT}.norm"))
        return g.serialise({"states": ["n", self.width]}, [g("LogSoftmax", logits)])
