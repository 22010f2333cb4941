"""Estimators that several test files share."""

from pathlib import Path

import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FIXTURES = Path(__file__).with_name("fixtures")


def encoded(model):
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(encoder, model)


def tiny_tabpfn(**options):
    tabpfn = pytest.importorskip("tabpfn")
    torch = pytest.importorskip("torch")
    defaults = {
        "model_path": str(FIXTURES / "tiny-tabpfn-v3.5.ckpt"),
        "device": "cpu",
        "n_estimators": 1,
        "inference_precision": torch.float32,
    }
    return tabpfn.TabPFNClassifier(**defaults | options)
