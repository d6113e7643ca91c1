"""Downloads a sentence-embedding model and runs it on the CPU. No text is sent over the network."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, Truncation

from kda_helpers.errors import InputError
from kda_helpers.stats.parallel import make_batches, map_parallel
from kda_helpers.text.bert import Bert

SAFETENSORS_FILE, ONNX_FILES = "model.safetensors", ("onnx/model.onnx", "model.onnx")
MAX_TOKENS, TOKENS_PER_BATCH = 64, 512


class ModelUnavailableError(Exception):
    """The model cannot be downloaded or read. The message gives the reason, and appears in the report."""


class SentenceEncoder:
    """Embeds texts as unit vectors, by mean pooling of their token embeddings.

    Parameters
    ----------
    model : str or Path
        A directory, or a Hugging Face model as `owner/name` or `owner/name@commit`.
    notify : callable
        Receives messages for the terminal.

    Attributes
    ----------
    source : str or Path
        The directory or the `owner/name@commit` that was loaded.
    """

    def __init__(self, model: str | Path, notify: Callable[[str], None]) -> None:
        is_local = Path(model).is_dir()
        if isinstance(model, Path) and not is_local:
            raise ModelUnavailableError("its folder does not exist")
        # These libraries raise many unrelated classes, some a bare Exception. Their messages can contain a
        # path, so they go to the terminal and not into the report.
        reason = "it could not be downloaded"
        try:
            directory = Path(model) if is_local else _download_model(str(model), notify)
            reason = "its files could not be read"
            self._network = _load_network(directory)
            self._tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json")).compile()
            self(["a trial"])
        except ModelUnavailableError, InputError:
            raise
        except Exception as error:
            notify(f"The text model failed to load: {str(error).strip().partition('\n')[0]:.300}")
            raise ModelUnavailableError(reason) from error
        self.source = directory if is_local else f"{str(model).partition('@')[0]}@{directory.name}"

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Embed `texts` as an array of shape (n_texts, n_dimensions)."""
        encodings = self._tokenizer.encode_batch(list(texts), padding=None, truncation=Truncation(MAX_TOKENS))
        ids, batches = [encoding.ids for encoding in encodings], []
        order = sorted(range(len(ids)), key=lambda index: len(ids[index]))
        # A batch holds texts of one length, so it needs no padding.
        for length, group in groupby((ids[index] for index in order), key=len):
            tokens = np.array(list(group), dtype=np.int64)
            batches += [tokens[rows] for rows in make_batches(len(tokens), TOKENS_PER_BATCH // length)]
        means = map_parallel(lambda batch: self._network(batch).mean(axis=1), batches)
        return normalize_rows(np.vstack(means)[np.argsort(order)])


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to unit length, so that dot products are cosine similarities."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def _download_model(model: str, notify: Callable[[str], None]) -> Path:
    """Download the Hugging Face `model` (`owner/name[@commit]`) unless cached, and return its directory.

    Only a cache miss contacts the hub, and `notify` then receives a message first.
    """
    from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache

    name, _, commit = model.partition("@")
    if isinstance(cached := try_to_load_from_cache(name, "tokenizer.json", revision=commit or None), str):
        with suppress(ModelUnavailableError, FileNotFoundError):
            _find_local_weights(Path(cached).parent)
            return Path(cached).parent
    notify(
        f"Fetching the text model {name} from the Hugging Face hub, once. No comment leaves this computer."
    )
    files = list_repo_files(name, revision=commit or None)
    # The downloads are sequential, so that they share a connection.
    download = partial(hf_hub_download, name, revision=commit or None)
    download(_select_weights_file(Path(download("config.json")), files))
    return Path(download("tokenizer.json")).parent


def _select_weights_file(config_path: Path, files: Collection[str]) -> str:
    """Return the name of the weights file among `files`: safetensors for a BERT model, otherwise ONNX.

    Raises ModelUnavailableError if there is neither, and InputError if ONNX is needed without onnxruntime.
    """
    config = json.loads(config_path.read_bytes())
    if SAFETENSORS_FILE in files and (config.get("model_type"), config.get("hidden_act")) == ("bert", "gelu"):
        return SAFETENSORS_FILE
    if not (onnx_files := [name for name in ONNX_FILES if name in files]):
        raise ModelUnavailableError(f"it has neither {ONNX_FILES[0]} nor a BERT model's {SAFETENSORS_FILE}")
    if not find_spec("onnxruntime"):
        raise InputError(
            "This text_model is an ONNX model and needs onnxruntime, which has no build for Python 3.15 "
            "or later. Install with Python 3.14, or remove 'text_model' to use the default model."
        )
    return onnx_files[0]


def _find_local_weights(directory: Path) -> str:
    """Return the relative path of the weights file in `directory`. See `_select_weights_file`."""
    files = [name for name in (SAFETENSORS_FILE, *ONNX_FILES) if (directory / name).is_file()]
    return _select_weights_file(directory / "config.json", files)


def _load_network(directory: Path) -> Callable[[np.ndarray], np.ndarray]:
    """Load a function from token ids (n_texts, n_tokens) to embeddings (n_texts, n_tokens, n_dimensions)."""
    if (weights := _find_local_weights(directory)) == SAFETENSORS_FILE:
        return Bert(directory / weights, json.loads((directory / "config.json").read_bytes()))
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(directory / weights, providers=["CPUExecutionProvider"])

    def run_session(ids: np.ndarray) -> np.ndarray:
        """Run the ONNX model on unpadded token `ids`, and return the token embeddings."""
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, {node.name: inputs[node.name] for node in session.get_inputs()})[0]

    return run_session
