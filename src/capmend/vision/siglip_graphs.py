"""SigLIP's towers as ONNX graphs, built straight from the checkpoint's tensors.

Each layer is a graph of its own, so that tokens can be merged between layers. A graph takes one image or one
text: run-time quantisation would otherwise make a result depend on the rest of its batch.
"""

import numpy as np
from safetensors import safe_open

from capmend.vision.checkpoint import Checkpoint
from capmend.vision.graph import Graph

SMOOTHING = 0.25  # this power of a layer norm's gain moves into the next weights, which tames its outliers


class TowerGraphs:
    def __init__(self, checkpoint: Checkpoint, tower: str) -> None:
        self.file = safe_open(checkpoint.weights_file, "numpy")
        self.tower = tower
        config = checkpoint.config.get(f"{tower}_config", {})
        self.width = config.get("hidden_size", 768)
        self.heads = config.get("num_attention_heads", 12)
        self.epsilon = config.get("layer_norm_eps", 1e-6)

    def build(self, part: str) -> bytes:
        """`part` is "stem", "head", or a layer's number."""
        if part.isdigit():
            return self._layer(f"encoder.layers.{part}")
        if part == "stem":
            return self._stem()
        return self._vision_head() if self.tower == "vision" else self._text_head()

    def _tensor(self, name: str) -> np.ndarray:
        return self.file.get_tensor(f"{self.tower}_model.{name}").astype(np.float32, copy=False)

    def _pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _norm(self, g: Graph, x: str, name: str) -> str:
        return g("LayerNormalization", x, *self._pair(name), epsilon=self.epsilon)

    def _normed_linear(self, g: Graph, x: str, norm: str, weight: np.ndarray, bias: np.ndarray) -> str:
        gain, shift = self._pair(norm)
        moved = (np.abs(gain) + 1e-3) ** SMOOTHING
        x = g("LayerNormalization", x, gain / moved, epsilon=self.epsilon)
        return g.linear_int8(x, weight * moved, bias + weight @ shift)

    def _split_heads(self, g: Graph, x: str, order: list[int]) -> str:
        return g("Transpose", g("Reshape", x, np.array([0, self.heads, -1])), perm=order)

    def _attend(self, g: Graph, query: str, key: str, value: str) -> tuple[str, str]:
        """A token that stands for several patches draws the attention that they all would."""
        scale = np.array((self.width // self.heads) ** -0.5, np.float32)
        query = self._split_heads(g, g("Mul", query, scale), [1, 0, 2])
        scores = g("MatMul", query, self._split_heads(g, key, [1, 2, 0]))
        weights = g("Softmax", g("Add", scores, g("Log", "sizes")))  # (heads, queries, keys)
        mixed = g("Transpose", g("MatMul", weights, self._split_heads(g, value, [1, 0, 2])), perm=[1, 0, 2])
        return g("Reshape", mixed, np.array([-1, self.width])), weights

    def _finish(self, g: Graph, outputs: list[str]) -> bytes:
        return g.serialise({"tokens": ["n", self.width], "sizes": ["n"]}, outputs)

    def _layer(self, name: str) -> bytes:
        """Gives the new tokens and, for images, the attention that each drew and their cosines."""
        g = Graph()
        weights, biases = zip(*(self._pair(f"{name}.self_attn.{x}_proj") for x in "qkv"), strict=True)
        qkv = self._normed_linear(
            g, "tokens", f"{name}.layer_norm1", np.concatenate(weights), np.concatenate(biases)
        )
        qkv = g("Reshape", qkv, np.array([-1, 3, self.width]))
        mixed, attention = self._attend(g, *(g("Gather", qkv, np.array(i), axis=1) for i in range(3)))
        x = g(
            "Add", "tokens", g.linear_int8(mixed, *self._pair(f"{name}.self_attn.out_proj"), per_token=True)
        )
        hidden = g.gelu(self._normed_linear(g, x, f"{name}.layer_norm2", *self._pair(f"{name}.mlp.fc1")))
        x = g("Add", x, g.linear_int8(hidden, *self._pair(f"{name}.mlp.fc2"), per_token=True))
        if self.tower == "text":
            return self._finish(g, [x])
        unit = g("LpNormalization", x)
        drawn = g("ReduceMean", attention, np.array([0, 1]), keepdims=0)
        return self._finish(g, [x, drawn, g("Gemm", unit, unit, transB=1)])

    def _stem(self) -> bytes:
        g = Graph()
        weight, bias = self._pair("embeddings.patch_embedding")
        weight = weight.reshape(self.width, -1)
        tokens = g.linear("patches", weight, bias + self._tensor("embeddings.position_embedding.weight"))
        return g.serialise({"patches": ["n", weight.shape[1]]}, [tokens])

    def _vision_head(self) -> bytes:
        """Gives the pooled vector, which a learnt probe gathers by attention, and the final tokens."""
        g = Graph()
        tokens = self._norm(g, "tokens", "post_layernorm")
        weights = np.split(self._tensor("head.attention.in_proj_weight"), 3)
        biases = np.split(self._tensor("head.attention.in_proj_bias"), 3)
        sources = (g("Identity", self._tensor("head.probe")[0]), tokens, tokens)
        mixed, _ = self._attend(g, *map(g.linear, sources, weights, biases))
        x = g.linear(mixed, *self._pair("head.attention.out_proj"))
        hidden = g.gelu(g.linear(self._norm(g, x, "head.layernorm"), *self._pair("head.mlp.fc1")))
        return self._finish(g, [g("Add", x, g.linear(hidden, *self._pair("head.mlp.fc2"))), tokens])

    def _text_head(self) -> bytes:
        g = Graph()
        last = self._norm(g, g("Gather", "tokens", np.array([-1])), "final_layer_norm")
        return g.serialise({"tokens": ["n", self.width]}, [g.linear(last, *self._pair("head"))])
