"""Faster forms of the layers where the time goes. Each computes what the layer that it replaces does."""

import functools
import platform
from types import MethodType
from typing import Any

import torch
from peft.tuners import lora
from torch import Tensor, nn
from torch.nn import functional as F


def lora_forward(layer: Any, x: Tensor) -> Tensor:
    """W x + scale * B A x. The fp32 adapter is cast to the activations' type, where peft does the reverse."""
    rows = x.flatten(0, -2)
    y = layer.base_layer(rows)
    if not layer.disable_adapters:
        a, b = layer.lora_A["default"].weight.to(x.dtype), layer.lora_B["default"].weight.to(x.dtype)
        y = y.addmm_(F.linear(layer.lora_dropout["default"](rows), a), b.T, alpha=layer.scaling["default"])
    return torch.unflatten(y, 0, x.shape[:-1])


def _product(x: Tensor, packed: Any, bias: Tensor | None = None) -> Any:
    return torch.ops.mkldnn._linear_pointwise.default(x, packed, bias, "none", [], "")


class _Prepacked:
    """A frozen linear layer that keeps its weight in oneDNN's layout, which `F.linear` rebuilds on every call."""

    def __init__(self, layer: nn.Linear) -> None:
        self.weight, self.bias = layer.weight, layer.bias

    @functools.cached_property
    def packed(self) -> Any:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.detach(), 256)

    @functools.cached_property
    def transposed(self) -> Any:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.detach().T.contiguous(), 256)

    def __call__(self, x: Tensor) -> Any:
        return _FrozenLinear.apply(x, self) if x.requires_grad else _product(x, self.packed, self.bias)


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: _Prepacked) -> Any:
        ctx.layer = layer
        return _product(x, layer.packed, layer.bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return _product(grad, ctx.layer.transposed), None


class _FrozenRmsNorm(torch.autograd.Function):
    """RMSNorm without fp32 copies of the activations."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        norm = torch.linalg.vector_norm(x, dim=-1, keepdim=True, dtype=torch.float32)
        scale = (norm.square() / x.shape[-1] + epsilon).rsqrt().to(x.dtype)
        unit: Tensor = x * scale
        ctx.save_for_backward(unit, scale, weight)
        return unit * weight

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        unit, scale, weight = ctx.saved_tensors
        grad = grad * weight
        along = (grad * unit).sum(-1, keepdim=True) / unit.shape[-1]
        return grad.addcmul_(unit, along, value=-1).mul_(scale), None, None


def _rms_norm_forward(layer: Any, x: Tensor) -> Any:
    return _FrozenRmsNorm.apply(x, layer.weight, layer.variance_epsilon)


def _can_prepack(weight: Tensor) -> bool:
    if not (weight.is_cpu and platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()):
        return False
    return weight.dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def speed_up(model: Any) -> Any:
    """Install the fast layers. Frozen weights must not change afterwards, so merge adapters first."""
    for name, layer in model.named_modules():
        if type(layer) is lora.Linear:
            layer.forward = MethodType(lora_forward, layer)
        elif type(layer) is nn.Linear and "lora_" not in name and _can_prepack(layer.weight):
            layer.forward = _Prepacked(layer)  # type: ignore[assignment]
        elif hasattr(layer, "support_avx512bf16_for_cpu"):
            layer.support_avx512bf16_for_cpu = False  # sampling would repack 4-bit weights in a way that cannot train
        elif type(layer).__name__ == "LlamaRMSNorm" and layer.weight.is_cpu:
            layer.forward = MethodType(_rms_norm_forward, layer)
    return model
