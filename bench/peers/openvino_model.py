"""Converts a checkpoint with OpenVINO's own exporter, optimum-intel, and its quantiser, NNCF."""

import dataclasses
import logging
import pydoc_data.topics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from peers.job import Job

FILE = "openvino_model.xml"
CALIBRATION_TEXTS, CALIBRATION_TOKENS = 16, 128


def choose_rows(model: ov.Model) -> None:
    """Adds the input `rows`: the tokens that get logits."""
    head = model.output("logits").get_node()
    while head.get_type_name() != "MatMul":
        head = head.input_value(0).get_node()
    rows = ops.parameter([-1], np.int64, name="rows")
    rows.output(0).set_names({"rows"})
    chosen = ops.gather(head.input_value(0), rows, ops.constant(1))
    head.input(0).replace_source_output(chosen.output(0))
    model.add_parameters([rows])
    model.validate_nodes_and_infer_types()


def export(job: Job, folder: Path) -> ov.Model:
    import torch
    import transformers
    from optimum.exporters.openvino import export_from_model
    from optimum.intel import OVConfig

    kind = transformers.AutoModel if job.is_encoder else transformers.AutoModelForCausalLM
    dtype = torch.bfloat16 if job.dtype == "bf16" else torch.float32
    export_from_model(
        kind.from_pretrained(job.checkpoint, dtype=dtype),
        folder,
        task="feature-extraction" if job.is_encoder else "text-generation-with-past",
        ov_config=OVConfig(dtype="auto" if job.dtype == "bf16" else "fp32"),
        stateful=not job.is_encoder,
        patch_16bit_model=job.dtype == "bf16",
    )
    model = ov.Core().read_model(folder / FILE)
    if not job.is_encoder:
        choose_rows(model)
    return model


def calibration_inputs(job: Job) -> list[Any]:
    """From Python's manual, which is English that every installation has."""
    import tokenizers

    from peers.openvino import decoder_inputs, encoder_inputs

    tokenizer = tokenizers.Tokenizer.from_file(str(job.checkpoint / "tokenizer.json"))
    tokenizer.enable_truncation(CALIBRATION_TOKENS)
    pages = [" ".join(page.split()) for page in pydoc_data.topics.topics.values()]
    texts = [tokenizer.encode(page).ids for page in pages[:CALIBRATION_TEXTS]]
    if job.is_encoder:
        return [encoder_inputs(np.array([ids])) for ids in texts]
    return [decoder_inputs(ids, 0, len(ids)) for ids in texts]


def quantize(job: Job) -> ov.Model:
    import nncf

    from peers.openvino import model_path

    nncf.set_log_level(logging.ERROR)
    model = ov.Core().read_model(model_path(dataclasses.replace(job, dtype="f32")))
    if job.options["recipe"] == "weights":
        return nncf.compress_weights(model)
    inputs = calibration_inputs(job)
    return nncf.quantize(
        model, nncf.Dataset(inputs), subset_size=len(inputs), model_type=nncf.ModelType.TRANSFORMER
    )


def write(job: Job, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        model = quantize(job) if job.dtype == "int8" else export(job, Path(scratch))
        ov.save_model(model, folder / FILE, compress_to_fp16=False)
