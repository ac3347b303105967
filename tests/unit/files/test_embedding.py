import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from palate.records import Item
from palate_service.errors import UserError
from palate_service.importing.embedding import Embedder

MODEL = "Xenova/all-MiniLM-L6-v2"


def vectors(model):
    items = [
        Item("a", "A kettle", "for boiling water"),
        Item("b", tags=["teapot"]),
        Item("c", "Mountain bike " * 5000),
        Item("d"),
    ]
    Embedder(str(model)).embed(items)
    assert items.pop().embedding is None
    return np.array([item.embedding for item in items])


def test_a_model_from_the_hub_or_a_folder_puts_like_things_close(tmp_path):
    kettle, teapot, bike = found = vectors(MODEL)
    assert np.allclose(np.linalg.norm(found, axis=1), 1, atol=1e-3)
    assert kettle @ teapot > kettle @ bike + 0.2

    (tmp_path / "tokenizer.json").symlink_to(hf_hub_download(MODEL, "tokenizer.json"))
    with pytest.raises(UserError, match=r"has no .*model\.onnx"):
        vectors(tmp_path)
    (tmp_path / "model.onnx").symlink_to(hf_hub_download(MODEL, "onnx/model_quantized.onnx"))
    assert (vectors(tmp_path) == found).all()

    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling" / "config.json").write_text('{"pooling_mode_cls_token": true}')
    assert not np.allclose(vectors(tmp_path), found, atol=0.01)
