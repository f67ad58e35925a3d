"""ONNX Runtime, on the graph of `onnx_graph.py`.

The option `recipe` chooses the int8: `dynamic` quantisation, with a scale for each output channel
and one for a whole activation, or weights and activations in `blocks`, as for its language models.
"""

import dataclasses
import logging
from pathlib import Path

import numpy as np
import onnxruntime as ort

from peers.job import CONTEXT, Decoder, Encoder, Floats, Ids, Job, Stepper, Unsupported


def version() -> str:
    return str(ort.__version__)


def quantize_dynamically(source: Path, path: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    # Without VNNI, x86 adds pairs of products in 16 bits, which full-range weights overflow.
    cpu = Path("/proc/cpuinfo")
    flags = cpu.read_text() if cpu.exists() else ""
    quantize_dynamic(
        source,
        path,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range="avx2" in flags and "vnni" not in flags,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )


def quantize_in_blocks(source: Path, path: Path) -> None:
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    in_int8 = 4
    quantizer = MatMulNBitsQuantizer(
        onnx.load(source), bits=8, block_size=64, is_symmetric=True, accuracy_level=in_int8
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def convert(job: Job, path: Path) -> None:
    logging.disable(logging.WARNING)
    if job.dtype == "f32":
        from peers import onnx_graph

        return onnx_graph.write(job, path)
    quantize = {"dynamic": quantize_dynamically, "blocks": quantize_in_blocks}
    quantize[job.options["recipe"]](graph_path(dataclasses.replace(job, dtype="f32")), path)


def graph_path(job: Job) -> Path:
    name = f"int8-{job.options['recipe']}" if job.dtype == "int8" else job.dtype
    return job.converted(f"onnxruntime-{name}.onnx", convert)


def open_session(job: Job) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = job.threads
    return ort.InferenceSession(graph_path(job), options, providers=["CPUExecutionProvider"])


class Writer(Stepper):
    def __init__(self, job: Job) -> None:
        self.session = open_session(job)
        self.binding = self.session.io_binding()
        self.vocab_size = job.config["vocab_size"]
        # With one buffer bound as both past and present, attention appends to the cache in place.
        self.caches = []
        for past in self.session.get_inputs():
            if past.name.startswith("past."):
                shape = [CONTEXT if size == "room" else size for size in past.shape]
                self.caches.append(ort.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32)))
                self.binding.bind_ortvalue_input(past.name, self.caches[-1])
                self.binding.bind_ortvalue_output(
                    past.name.replace("past", "present"), self.caches[-1]
                )

    def feed(self, ids: list[int], start: int, outputs: int) -> Floats:
        inputs = {
            "ids": np.array([ids]),
            "positions": np.arange(start, start + len(ids)),
            "rows": np.arange(len(ids) - outputs, len(ids)),
        }
        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array)
        logits = np.empty((1, outputs, self.vocab_size), np.float32)
        self.binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
        self.session.run_with_iobinding(self.binding)
        return logits.reshape(outputs, -1)


class Embedder:
    def __init__(self, job: Job) -> None:
        self.session = open_session(job)

    def embed(self, texts: Ids) -> Floats:
        inputs = {"ids": texts, "positions": np.arange(texts.shape[1])}
        return np.asarray(self.session.run(None, inputs)[0])


def load(job: Job) -> Decoder | Encoder:
    if job.dtype == "bf16":
        raise Unsupported("its CPU provider has no matrix product for bf16 weights")
    return Embedder(job) if job.is_encoder else Writer(job)
