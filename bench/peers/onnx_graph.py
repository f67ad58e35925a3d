"""Writes a checkpoint as ONNX Runtime's fused transformer graph.

Its optimiser finds these fused operators only in graphs from exporters that it knows. Written
directly, every attention, norm with its residual, and activation is sure to be one operator.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from peers.checkpoint import Checkpoint, read_checkpoint
from peers.job import CONTEXT, Job

FUSED = "com.microsoft"


class Graph:
    def __init__(self, model: Checkpoint) -> None:
        self.model = model
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def input(self, name: str, kind: int, *shape: int | str) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, *shape: int | str) -> str:
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, array: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def tensor(self, name: str) -> str:
        """If the model has no such tensor, the empty name, which leaves an input out."""
        return self.constant(self.model.tensors[name]) if name in self.model.tensors else ""

    def add(self, kind: str, *inputs: str, outputs: Any = None, **attributes: Any) -> str:
        """Adds an operator, and gives its first output."""
        name = f"{kind}{len(self.nodes)}"
        outputs = outputs or [name]
        self.nodes.append(helper.make_node(kind, inputs, outputs, name, **attributes))
        return str(outputs[0])

    def product(self, x: str, name: str, **more: Any) -> str:
        return self.add("MatMul", x, self.constant(self.model.tensors[f"{name}.weight"].T), **more)

    def linear(self, x: str, name: str) -> str:
        product, bias = self.product(x, name), self.tensor(f"{name}.bias")
        return self.add("Add", product, bias) if bias else product

    def add_and_norm(self, residual: str, x: str, linear: str, norm: str) -> tuple[str, str]:
        """Adds a linear layer of x to the residual. Gives the sum's norm, and the sum."""
        inputs = [self.product(x, linear), residual, self.tensor(f"{norm}.weight")]
        kind = "SkipSimplifiedLayerNormalization"
        if self.model.family != "llama":
            kind = "SkipLayerNormalization"
            inputs += [self.tensor(f"{norm}.bias"), self.tensor(f"{linear}.bias")]
        total = f"{linear}.sum"
        outputs = [norm] if self.model.family == "bert" else [norm, "", "", total]
        self.add(kind, *inputs, outputs=outputs, domain=FUSED, epsilon=self.model.epsilon)
        return norm, total

    def norm(self, x: str, name: str) -> str:
        scale, epsilon = self.tensor(f"{name}.weight"), self.model.epsilon
        if self.model.family == "llama":
            return self.add("SimplifiedLayerNormalization", x, scale, epsilon=epsilon, axis=-1)
        bias = self.tensor(f"{name}.bias")
        return self.add("LayerNormalization", x, scale, bias, epsilon=epsilon)

    def hidden_layer(self, x: str, block: str) -> str:
        up = self.product(x, f"{block}.ffn_up")
        if self.model.family == "llama":
            gate = self.product(x, f"{block}.ffn_gate")
            return self.add("Mul", self.add("QuickGelu", gate, domain=FUSED, alpha=1.0), up)  # SiLU
        kind = "BiasGelu" if self.model.family == "bert" else "FastGelu"
        return self.add(kind, up, self.tensor(f"{block}.ffn_up.bias"), domain=FUSED)


def add_encoder(graph: Graph) -> None:
    model = graph.model
    ids = graph.input("ids", TensorProto.INT64, "texts", "tokens")
    positions = graph.input("positions", TensorProto.INT64, "tokens")
    places = model.tensors["position_embd.weight"] + model.tensors["token_types.weight"][0]
    words = graph.add("Gather", graph.tensor("token_embd.weight"), ids)
    x = graph.add("Add", words, graph.add("Gather", graph.constant(places), positions))
    x = graph.norm(x, "token_embd_norm")
    for layer in range(model.layers):
        block = f"blk.{layer}"
        weights = np.split(model.tensors[f"{block}.attn_qkv.weight"], 3)
        qkv = [graph.add("MatMul", x, graph.constant(weight.T)) for weight in weights]
        bias = graph.tensor(f"{block}.attn_qkv.bias")
        mixed = graph.add("MultiHeadAttention", *qkv, bias, domain=FUSED, num_heads=model.heads)
        x, _ = graph.add_and_norm(x, mixed, f"{block}.attn_output", f"{block}.attn_output_norm")
        hidden = graph.hidden_layer(x, block)
        x, _ = graph.add_and_norm(x, hidden, f"{block}.ffn_down", f"{block}.layer_output_norm")
    vectors = graph.output("vectors", "texts", model.width)
    graph.add("ReduceMean", x, graph.constant([1]), outputs=[vectors], keepdims=0)


def rotations(graph: Graph) -> list[str]:
    base, head_dim = graph.model.rope_base, graph.model.head_dim
    if base is None:
        return []
    angles = np.outer(np.arange(CONTEXT), base ** (-np.arange(0, head_dim, 2) / head_dim))
    return [graph.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]


def add_decoder(graph: Graph) -> None:
    model = graph.model
    ids = graph.input("ids", TensorProto.INT64, 1, "tokens")
    positions = graph.input("positions", TensorProto.INT64, "tokens")
    rows = graph.input("rows", TensorProto.INT64, "rows")  # The tokens that get logits.
    last = graph.add("Cast", graph.add("ReduceMax", positions), to=TensorProto.INT32)
    length = graph.add("Squeeze", graph.add("Add", last, graph.constant(np.int32(1))))
    tables = rotations(graph)

    residual = graph.add("Gather", graph.tensor("token_embd.weight"), ids)
    if table := graph.tensor("position_embd.weight"):
        residual = graph.add("Add", residual, graph.add("Gather", table, positions))
    x = graph.norm(residual, "blk.0.attn_norm")
    for layer in range(model.layers):
        block = f"blk.{layer}"
        names = [f"{block}.keys", f"{block}.values"]
        shape = (1, model.kv_heads, "room", model.head_dim)
        past = [graph.input(f"past.{name}", TensorProto.FLOAT, *shape) for name in names]
        present = [graph.output(f"present.{name}", *shape) for name in names]
        mixed = graph.add(
            "GroupQueryAttention",
            *(graph.linear(x, f"{block}.attn_qkv"), "", "", *past, last, length, *tables),
            outputs=[f"{block}.mixed", *present],
            domain=FUSED,
            num_heads=model.heads,
            kv_num_heads=model.kv_heads,
            do_rotary=int(bool(tables)),
        )
        is_last = layer == model.layers - 1
        if is_last:
            mixed, residual = (graph.add("Gather", y, rows, axis=1) for y in (mixed, residual))
        x, residual = graph.add_and_norm(
            residual, mixed, f"{block}.attn_output", f"{block}.ffn_norm"
        )
        norm = "output_norm" if is_last else f"blk.{layer + 1}.attn_norm"
        hidden = graph.hidden_layer(x, block)
        x, residual = graph.add_and_norm(residual, hidden, f"{block}.ffn_down", norm)
    vocab = len(model.tensors["token_embd.weight"])
    graph.product(x, "token_embd", outputs=[graph.output("logits", 1, "rows", vocab)])


def write(job: Job, path: Path) -> None:
    graph = Graph(read_checkpoint(job))
    (add_encoder if job.is_encoder else add_decoder)(graph)
    model = helper.make_model(
        helper.make_graph(graph.nodes, path.stem, graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(FUSED, 1)],
        ir_version=10,
    )
    onnx.save(model, path)
