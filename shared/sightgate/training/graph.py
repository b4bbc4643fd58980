"""A member's ONNX graph, run step by step in torch, so that the served weights have gradients and a GPU."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from sightgate.errors import SightgateError


def _conv(
    x: Tensor, weights: Tensor, bias: Tensor | None = None, *, pads: Sequence[int] = (0, 0, 0, 0), **options: Any
) -> Tensor:
    top, left, bottom, right = pads
    if (top, left) != (bottom, right):
        x, top, left = functional.pad(x, (left, right, top, bottom)), 0, 0
    strides, dilations, groups = (options.get(name, 1) for name in ("strides", "dilations", "group"))
    return functional.conv2d(x, weights, bias, strides, (top, left), dilations, groups)


def _window(options: dict[str, Any]) -> dict[str, Any]:
    return {
        "kernel_size": options["kernel_shape"],
        "stride": options["strides"],
        "padding": options["pads"][:2],
        "ceil_mode": bool(options["ceil_mode"]),
    }


def _clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    """Several times faster to back-propagate than `clamp`."""
    return functional.hardtanh(x, -torch.inf if low is None else float(low), torch.inf if high is None else float(high))


def _slice(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor, steps: Tensor | None = None) -> Tensor:
    index = [slice(None)] * x.ndim
    for number, axis in enumerate(axes.tolist()):
        index[axis] = slice(int(starts[number]), int(ends[number]), 1 if steps is None else int(steps[number]))
    return x[tuple(index)]


def _resize(
    x: Tensor, _roi: None, _scales: None, sizes: Tensor, *, mode: bytes, antialias: int = 0, **_: Any
) -> Tensor:
    kind = {b"linear": "bilinear", b"cubic": "bicubic"}[mode]
    resized: Tensor = functional.interpolate(x, sizes[-2:].tolist(), mode=kind, antialias=bool(antialias))
    return resized


def _along(values: Tensor, x: Tensor, axis: int) -> Tensor:
    """One value, or one for each index of `axis`, shaped to broadcast over `x`."""
    return values.view(-1, *[1] * (x.ndim - axis - 1)) if values.numel() > 1 else values


def _quantise(x: Tensor, scale: Tensor, zero: Tensor, *, axis: int = 1) -> Tensor:
    """Rounding has no gradient, so the gradient passes straight through it."""
    levels, limits = x / _along(scale, x, axis) + _along(zero, x, axis), torch.iinfo(zero.dtype)
    return (levels + (levels.round() - levels).detach()).clamp(limits.min, limits.max)


def _dequantise(x: Tensor, scale: Tensor, zero: Tensor, *, axis: int = 1) -> Tensor:
    return (x.float() - _along(zero, x, axis)) * _along(scale, x, axis)


_ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    "Clip": _clip,
    "Gelu": lambda x, approximate=b"none": functional.gelu(x, approximate=approximate.decode()),
    "HardSwish": functional.hardswish,
    "Relu": torch.relu,
    "Silu": functional.silu,
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    **_ACTIVATIONS,
    "Add": torch.add,
    "AveragePool": lambda x, **o: functional.avg_pool2d(
        x, count_include_pad=bool(o["count_include_pad"]), **_window(o)
    ),
    "Cast": lambda x, to, **_: x.to(to),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "DequantizeLinear": _dequantise,
    "Div": lambda x, y: torch.div(x, y, rounding_mode=None if x.is_floating_point() else "trunc"),
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, shape.tolist())),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "Identity": lambda x: x,
    "LayerNormalization": lambda x, scale, bias=None, epsilon=1e-5, **_: functional.layer_norm(
        x, scale.shape, scale, bias, epsilon
    ),
    "MatMul": torch.matmul,
    "MaxPool": lambda x, **options: functional.max_pool2d(x, **_window(options)),
    "Mul": torch.mul,
    "QuantizeLinear": _quantise,
    "ReduceMean": lambda x, axes, keepdims=1, **_: x.mean(axes.tolist(), keepdim=bool(keepdims)),
    "Reshape": lambda x, shape, **_: x.reshape([size or x.shape[axis] for axis, size in enumerate(shape.tolist())]),
    "Resize": _resize,
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end]),
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(axes.tolist()),
    "Sub": torch.sub,
    "Transpose": lambda x, perm: x.permute(perm),
}


class _Step(torch.nn.Module):
    """One node. It holds its constant inputs, and is called with the others."""

    def __init__(self, node: onnx.NodeProto, constants: Mapping[str, Tensor | None], floats: torch.dtype) -> None:
        super().__init__()
        self.kind, self.output = node.op_type, node.output[0]
        self.inputs = [name for name in node.input if name not in constants]
        self._arguments, self._constants = list(node.input), constants
        self._options = {given.name: helper.get_attribute_value(given) for given in node.attribute}
        if self.kind == "Cast":
            types = {onnx.TensorProto.FLOAT: floats, onnx.TensorProto.INT64: torch.int64}
            self._options["to"] = types[self._options["to"]]

    def forward(self, *inputs: Tensor) -> Any:
        given = iter(inputs)
        arguments = [self._constants[name] if name in self._constants else next(given) for name in self._arguments]
        return _OPERATORS[self.kind](*arguments, **self._options)


class _Activation(_Step, torch.nn.ReLU):
    """Captum guides the gradient through a ReLU only, and mobile networks use its relatives."""


class Graph(torch.nn.Module):
    """(1, height, width, 3) pixels, as floats, to (1, features, rows, columns)."""

    def __init__(self, content: bytes, name: str, device: str = "cpu", floats: torch.dtype = torch.float32) -> None:
        super().__init__()
        graph = onnx.load_from_string(content).graph
        _join_silus(graph)
        if unknown := {node.op_type for node in graph.node} - set(_OPERATORS):
            raise SightgateError(
                f"The member {name} has no gradients and no GPU here, because it uses {', '.join(sorted(unknown))}. "
                "The heat map, LIME, SHAP and training the heads need none."
            )
        stored = {item.name: torch.tensor(numpy_helper.to_array(item)) for item in graph.initializer}
        # Shapes, axes and single numbers stay on the host: a CUDA graph cannot read them back from the device.
        self.constants = {
            key: item.to(device, floats) if item.is_floating_point() and item.ndim else item
            for key, item in stored.items()
        }
        # An optional input that is left out has an empty name.
        constants = {"": None} | self.constants
        self.steps = [
            (_Activation if node.op_type in _ACTIVATIONS else _Step)(node, constants, floats) for node in graph.node
        ]
        self._last_reader = {name: step for step in self.steps for name in step.inputs}
        self._hookable = torch.nn.ModuleList(self.steps)

    def forward(self, pixels: Tensor) -> Tensor:
        values = {"pixels": pixels}
        for step in self.steps:
            values[step.output] = step(*(values[name] for name in step.inputs))
            values = {name: value for name, value in values.items() if self._last_reader.get(name) is not step}
        return values["features"].permute(0, 3, 1, 2)


def _join_silus(graph: onnx.GraphProto) -> None:
    """The exporter writes this activation as x * sigmoid(x)."""
    gated = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Sigmoid"}
    for node in graph.node:
        if node.op_type == "Mul" and gated.get(node.input[1]) == node.input[0]:
            node.op_type = "Silu"
            del node.input[1]
    read = {name for node in graph.node for name in node.input}
    for node in [node for node in graph.node if node.op_type == "Sigmoid" and node.output[0] not in read]:
        graph.node.remove(node)
