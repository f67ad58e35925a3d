"""OpenVINO, on the stateful model of its own exporter.

The option `recipe` chooses the int8: compressed `weights`, which is its default for language
models, or `static`, with activations in int8 too, by scales that are calibrated beforehand.
"""

from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov

from peers.job import Decoder, Encoder, Floats, Ids, Job, Stepper, Unsupported


def version() -> str:
    return str(ov.__version__).split("-")[0]


def convert(job: Job, path: Path) -> None:
    from peers import openvino_model

    openvino_model.write(job, path)


def model_path(job: Job) -> Path:
    name = f"int8-{job.options['recipe']}" if job.dtype == "int8" else job.dtype
    return job.converted(f"openvino-{name}", convert) / "openvino_model.xml"


def decoder_inputs(ids: list[int], start: int, outputs: int) -> dict[str, Any]:
    return {
        "input_ids": np.array([ids]),
        "attention_mask": np.ones((1, start + len(ids)), np.int64),
        "position_ids": np.arange(start, start + len(ids))[None],
        "beam_idx": np.zeros(1, np.int32),
        "rows": np.arange(len(ids) - outputs, len(ids)),
    }


def encoder_inputs(texts: Ids) -> dict[str, Any]:
    return {
        "input_ids": texts,
        "attention_mask": np.ones_like(texts),
        "token_type_ids": np.zeros_like(texts),
    }


def weight_types(compiled: ov.CompiledModel) -> set[str]:
    """The types in which the linear layers really read their weights."""
    return {
        node.input(1).get_element_type().get_type_name()
        for node in compiled.get_runtime_model().get_ops()
        if node.get_rt_info()["layerType"].astype(str) == "FullyConnected"
    }


class Writer(Stepper):
    def __init__(self, compiled: ov.CompiledModel) -> None:
        self.request = compiled.create_infer_request()

    def feed(self, ids: list[int], start: int, outputs: int) -> Floats:
        if start == 0:
            self.request.reset_state()
        inputs = decoder_inputs(ids, start, outputs)
        return np.asarray(self.request.infer(inputs, share_inputs=True, share_outputs=True)[0][0])


class Embedder:
    def __init__(self, compiled: ov.CompiledModel) -> None:
        self.request = compiled.create_infer_request()

    def embed(self, texts: Ids) -> Floats:
        outputs = self.request.infer(encoder_inputs(texts), share_inputs=True, share_outputs=True)
        return np.asarray(outputs[0].mean(1))


def load(job: Job) -> Decoder | Encoder:
    core = ov.Core()
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": job.threads}
    if job.dtype == "f32":  # By default it computes in 16 bits wherever the processor can.
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    compiled = core.compile_model(model_path(job), "CPU", settings)
    types = weight_types(compiled)
    if job.dtype == "bf16" and types != {"bf16"}:
        kind = "an encoder's" if job.is_encoder else "a decoder's"
        raise Unsupported(f"it converts {kind} weights to {', '.join(sorted(types))} as it loads")
    return Embedder(compiled) if job.is_encoder else Writer(compiled)
