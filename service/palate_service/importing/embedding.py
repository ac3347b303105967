"""Computing items' embeddings with an ONNX sentence model. It needs the `embed` extra."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from palate.inputs.mapping import json_object
from palate.records import Item
from palate_service.errors import UserError

MAX_TOKENS = 256
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"


class Embedder:
    def __init__(self, model: str) -> None:
        """`model` is a folder, or a name on the model hub."""
        try:
            from onnxruntime import InferenceSession, SessionOptions
            from tokenizers import Tokenizer, Truncation

            options = SessionOptions()
            # On a busy machine, threads that spin make it several times slower.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            self._session = InferenceSession(_find(model, *_WEIGHTS), options)
            self._tokenizer = Tokenizer.from_file(_find(model, "tokenizer.json")).compile()
            self._truncation = Truncation(MAX_TOKENS)
        except ImportError:
            raise UserError("--embed needs more: in a clone, pip install '.[embed]'") from None
        except Exception as error:  # The three libraries share no class of error.
            raise UserError(f"--embed {model} is not a folder or a hub's model: {error}") from None
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._pooled_tokens = MAX_TOKENS
        with suppress(FileNotFoundError):
            if json_object(Path(_find(model, _POOLING)).read_bytes()).get("pooling_mode_cls_token"):
                self._pooled_tokens = 1

    def embed(self, items: Iterable[Item]) -> None:
        """One at a time, since a quantised model's results would depend on the rest of a batch."""
        for item in items:
            text = ". ".join(filter(None, (item.title, item.text, ", ".join(item.tags or ()))))
            item.embedding = self._vector(text[: 20 * MAX_TOKENS]) if text else None

    def _vector(self, text: str) -> list[float]:
        encoded = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        ids = np.array([encoded.ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        tokens = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        vector = np.atleast_2d(tokens)[: self._pooled_tokens].mean(axis=0, dtype=float)
        return (vector / np.linalg.norm(vector)).round(5).tolist()  # type: ignore[no-any-return]


def _find(model: str, *names: str) -> str:
    """The path of the first of these files that the model has."""
    from huggingface_hub import errors, hf_hub_download

    for name in names:
        with suppress(errors.RemoteEntryNotFoundError):
            path = Path(model, name) if Path(model).is_dir() else Path(hf_hub_download(model, name))
            if path.exists():
                return str(path)
    raise FileNotFoundError(f"it has no {' or '.join(names)}")
