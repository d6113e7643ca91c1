"""The forward pass of a BERT encoder (Devlin et al. 2019) in NumPy, for models with no ONNX export."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open


class Bert:
    """A BERT encoder, loaded from a safetensors file and the contents of its `config.json`.

    In the private methods, `name` is the prefix of a layer's tensor names, and `states` has one row per
    token of the batch.
    """

    def __init__(self, weights_path: Path, config: Mapping[str, Any]) -> None:
        self._config = config
        file = safe_open(weights_path, "numpy")
        keys = {key.removeprefix("bert."): key for key in file.keys()}  # noqa: SIM118
        # The word embeddings are most of a multilingual model, so their rows are read on demand.
        self._embeddings = file.get_slice(keys.pop("embeddings.word_embeddings.weight"))
        self._weights = {name: file.get_tensor(key).astype(np.float32) for name, key in keys.items()}

    def __call__(self, token_ids: np.ndarray) -> np.ndarray:
        """Compute the last layer's hidden states.

        Parameters
        ----------
        token_ids : ndarray of shape (n_texts, n_tokens)
            Texts of equal length, without padding: there is no attention mask.

        Returns
        -------
        ndarray of shape (n_texts, n_tokens, hidden_size)
        """
        n_texts, n_tokens = token_ids.shape
        states = np.array([[self._embeddings[i] for i in row] for row in token_ids.tolist()], np.float32)
        states += self._weights["embeddings.position_embeddings.weight"][:n_tokens]
        states += self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._apply_layer_norm("embeddings", states.reshape(n_texts * n_tokens, -1))
        for index in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{index}"
            context = self._apply_attention(f"{layer}.attention.self", states, n_texts)
            states = self._apply_output_layer(f"{layer}.attention.output", context, states)
            intermediate = _apply_gelu(self._apply_linear(f"{layer}.intermediate.dense", states))
            states = self._apply_output_layer(f"{layer}.output", intermediate, states)
        return states.reshape(n_texts, n_tokens, -1)

    def _apply_attention(self, name: str, states: np.ndarray, n_texts: int) -> np.ndarray:
        """Apply multi-head scaled dot-product self-attention within each text."""
        shape = (n_texts, len(states) // n_texts, self._config["num_attention_heads"], -1)
        query, key, value = (
            self._apply_linear(f"{name}.{projection}", states).reshape(shape).swapaxes(1, 2)
            for projection in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5
        attention = np.exp(scores - scores.max(axis=-1, keepdims=True))
        attention /= attention.sum(axis=-1, keepdims=True)
        return (attention @ value).swapaxes(1, 2).reshape(states.shape)

    def _apply_output_layer(self, name: str, states: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """Apply a dense layer to `states`, add the `residual` connection, and normalize."""
        return self._apply_layer_norm(name, self._apply_linear(f"{name}.dense", states) + residual)

    def _apply_linear(self, name: str, states: np.ndarray) -> np.ndarray:
        """Apply a dense layer's weight and bias."""
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _apply_layer_norm(self, name: str, states: np.ndarray) -> np.ndarray:
        """Standardize each token's vector, then apply the layer's scale and bias."""
        states = states - states.mean(axis=1, keepdims=True)
        states /= np.sqrt(np.square(states).mean(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        return states * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _apply_gelu(x: np.ndarray) -> np.ndarray:
    """Apply the tanh approximation of GELU, which is within 0.001 of exact and several times faster."""
    return 0.5 * x * (1 + np.tanh(x * (0.7978846 + 0.0356774 * x * x)))
