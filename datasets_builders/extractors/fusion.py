"""Rewrite a frozen CNN so that convolution, batch norm and ReLU are one pass over memory."""

from functools import reduce
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import BatchNormAct2d
from torch import Tensor, fx, nn
from torch.nn.utils import fuse_conv_bn_eval

_NORMS = (nn.BatchNorm2d, nn.BatchNorm3d, BatchNormAct2d)


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, (*_NORMS, nn.Conv2d)) or super().is_leaf_module(m, module_qualified_name)


class _PackedConv(nn.Module):
    """A oneDNN convolution whose weights are laid out once instead of at every call."""

    def __init__(self, conv: nn.Conv2d, relu: bool, dtype: torch.dtype) -> None:
        super().__init__()
        self.geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
        self.activation = "relu" if relu else "none"
        self.plain = conv.weight.detach().to(dtype, memory_format=torch.channels_last)
        self.shift = None if conv.bias is None else conv.bias.detach().to(dtype)
        self.is_pointwise = (conv.kernel_size, conv.stride, conv.padding) == ((1, 1), (1, 1), (0, 0))
        self.packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.packed is None:  # The best layout depends on the size of the map.
            self.packed = torch.ops.mkldnn._reorder_convolution_weight(self.plain, *self.geometry, x.shape)
        return torch.ops.mkldnn._convolution_pointwise(
            x, self.packed, self.shift, *self.geometry, self.activation, [], ""
        )


class _ReLUMaxPool(nn.Module):
    """Unpadded max pooling of values that are not negative, whose bit patterns therefore sort like integers.

    torch's own kernel also works out where each maximum lay, and takes five times as long.
    """

    def __init__(self, size: int, stride: int) -> None:
        super().__init__()
        self.size, self.stride = size, stride

    def forward(self, x: Tensor) -> Tensor:
        bits = x.permute(0, 2, 3, 1).view(torch.int16 if x.element_size() == 2 else torch.int32)
        for axis in (1, 2):
            bits = reduce(torch.maximum, bits.unfold(axis, self.size, self.stride).unbind(-1))
        return bits.view(x.dtype).permute(0, 3, 1, 2)


class _AverageAfter(nn.Module):
    """A 3x3 average and then a 1x1 convolution, in the other order, which leaves far fewer channels to average."""

    def __init__(self, conv: _PackedConv) -> None:
        super().__init__()
        assert conv.shift is not None
        self.conv, self.shift = conv, conv.shift[:, None, None]
        conv.shift, conv.activation = None, "none"

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool2d(self.conv(x), 3, 1, 1).add_(self.shift).relu_()


def fuse(model: nn.Module, dtype: torch.dtype, device: torch.device) -> nn.Module:
    """Return `model` (float32, in eval mode; it is consumed) ready for inference."""
    if any(type(module) in _NORMS for module in model.modules()):
        try:
            traced = fx.GraphModule(model, _Tracer().trace(model))
        except (fx.proxy.TraceError, RuntimeError, TypeError):
            pass  # Control flow that depends on the input: the model runs as it is.
        else:
            model = _fold(traced, dtype, pack=device.type == "cpu" and torch.backends.mkldnn.is_available())
    return model.to(device, dtype).eval()


def _fold(model: fx.GraphModule, dtype: torch.dtype, pack: bool) -> fx.GraphModule:
    def sole_module(node: fx.Node) -> nn.Module | None:
        """The module that is the only reader of `node`."""
        user = next(iter(node.users)) if len(node.users) == 1 else None
        return model.get_submodule(str(user.target)) if user and user.op == "call_module" else None

    def absorb_user(node: fx.Node) -> None:
        user = next(iter(node.users))
        user.replace_all_uses_with(node)
        model.graph.erase_node(user)

    for node in list(model.graph.nodes):
        if node.op != "call_module" or not node.users:
            continue
        conv, norm = model.get_submodule(node.target), sole_module(node)
        if type(conv) not in (nn.Conv2d, nn.Conv3d) or type(norm) not in _NORMS:
            continue
        fused = fuse_conv_bn_eval(conv, norm)  # type: ignore[type-var, arg-type]
        activation = getattr(norm, "act", nn.Identity())
        absorb_user(node)
        while type(sole_module(node)) is nn.Identity:
            absorb_user(node)
        if type(activation) is nn.Identity and type(sole_module(node)) is nn.ReLU:
            activation = nn.ReLU()
            absorb_user(node)
        if pack and type(fused) is nn.Conv2d and fused.padding_mode == "zeros" and not isinstance(fused.padding, str):
            relu = type(activation) is nn.ReLU
            fused, activation = _PackedConv(fused, relu, dtype), nn.Identity() if relu else activation
        node.target = f"fused_{node.name}"
        model.add_submodule(node.target, nn.Sequential(fused, activation))
    if pack:
        _rewrite_pooling(model)
    model.delete_all_unused_submodules()
    model.recompile()
    return model


def _rewrite_pooling(model: fx.GraphModule) -> None:
    def packed(node: fx.Node) -> _PackedConv | None:
        module = model.get_submodule(str(node.target)) if node.op == "call_module" else None
        return module[0] if isinstance(module, nn.Sequential) and isinstance(module[0], _PackedConv) else None

    def is_rectified(node: Any) -> bool:
        if node.target is torch.cat:
            return all(map(is_rectified, node.all_input_nodes))
        return conv.activation == "relu" if (conv := packed(node)) else node in pooled

    def replace(node: fx.Node, module: nn.Module, source: Any) -> None:
        node.op, node.target, node.args, node.kwargs = "call_module", f"quick_{node.name}", (source,), {}
        model.add_submodule(node.target, module)

    pooled = set()
    for node in list(model.graph.nodes):
        operation = model.get_submodule(node.target) if node.op == "call_module" else node.target
        match operation, node.kwargs, list(node.users):
            case nn.MaxPool2d(kernel_size=int(size), stride=int(stride), padding=0, dilation=1, ceil_mode=False), _, _:
                if is_rectified(node.args[0]):
                    replace(node, _ReLUMaxPool(size, stride), node.args[0])
                    pooled.add(node)
            case F.avg_pool2d, {"kernel_size": 3, "stride": 1, "padding": 1}, [user] if len(node.kwargs) == 3:
                if (conv := packed(user)) and conv.is_pointwise and conv.activation == "relu":
                    replace(user, _AverageAfter(conv), node.args[0])
                    model.graph.erase_node(node)
