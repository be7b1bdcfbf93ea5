"""PyTorch modules."""

from functools import partial
from threading import RLock
from typing import Any

import numpy as np
import torch
from scipy import sparse

from paribus.models import encoding, opaque
from paribus.models.model import Model
from paribus.models.predictions import Checked
from paribus.models.structure import Opaque

# Otherwise one thread could put a module back into training while another is calling it.
_MODE_LOCK = RLock()


def view(model: Any) -> Model:
    if not isinstance(model, torch.nn.Module):
        return opaque.view(model)
    if any(map(torch.nn.parameter.is_lazy, model.parameters())):
        raise opaque.not_fitted(model)
    precision = max(1e-9, 80 * torch.finfo(_example(model).dtype).eps)
    return Model(
        type(model).__name__,
        Checked(partial(_forward, model)),
        precision=precision,
        structure=Opaque("it is a PyTorch module, which can only be called"),
    )


def _example(module: Any) -> Any:
    """A tensor with the dtype and on the device that the module computes with."""
    tensors = (*module.parameters(), *module.buffers())
    return next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))


def _forward(module: Any, table: Any) -> Any:
    example = _example(module)
    values = encoding.numbers(table, np.float64 if example.dtype == torch.float64 else np.float32)
    # A copy, because the first layer may work in place.
    values = values.toarray() if sparse.issparse(values) else np.array(values, order="C")
    with _MODE_LOCK, torch.no_grad():
        modes = [(part, part.training) for part in module.modules()]
        try:
            module.eval()
            return module(torch.from_numpy(values).to(example))
        finally:
            for part, training in modes:
                part.training = training
