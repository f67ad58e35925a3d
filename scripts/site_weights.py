"""Copies a model's weights for a site: standard safetensors, in shards, and in 16 bits if asked."""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Hosts limit a file's size, and one that ignores Range can resume only between files.
SHARD_BYTES = 24_000_000
# Smaller tensors, such as biases and norms, stay as they are: the engine keeps them in f32.
ROUNDED_FROM = 2**16


@dataclass
class Tensor:
    name: str
    dtype: str
    shape: list[int]
    data: memoryview


def read_tensors(path: Path) -> Iterator[Tensor]:
    content = np.memmap(path, np.uint8, "r").data
    start = 8 + struct.unpack("<Q", content[:8])[0]
    for name, entry in json.loads(bytes(content[8:start])).items():
        if name != "__metadata__":
            begin, end = entry["data_offsets"]
            yield Tensor(name, entry["dtype"], entry["shape"], content[start + begin : start + end])


def write_tensors(path: Path, tensors: list[Tensor]) -> None:
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    end = 0
    for tensor in tensors:
        offsets = [end, end := end + len(tensor.data)]
        header[tensor.name] = {
            "dtype": tensor.dtype,
            "shape": tensor.shape,
            "data_offsets": offsets,
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.writelines([struct.pack("<Q", len(text)), text, *(each.data for each in tensors)])


def stored_tensors(folder: Path) -> Iterator[Tensor]:
    """Those that the engine would read from this folder."""
    config = json.loads((folder / "config.json").read_text())
    usual = "model.safetensors" + ("" if (folder / "model.safetensors").exists() else ".index.json")
    path = folder / (config.get("transformers_weights") or usual)
    if not path.exists():
        raise SystemExit(
            f"clearhead: {folder} has no safetensors; save the model again, as a folder"
        )
    if path.suffix == ".safetensors":
        yield from read_tensors(path)
        return
    places = json.loads(path.read_text())["weight_map"]
    for file in sorted(set(places.values())):
        yield from (t for t in read_tensors(folder / file) if places.get(t.name, file) == file)


def to_half(tensor: Tensor) -> Tensor:
    """f16 keeps three more bits than bf16, which the engine's outliers need. Its range is small."""
    if tensor.dtype != "F32" or len(tensor.data) < 4 * ROUNDED_FROM:
        return tensor
    values = np.frombuffer(tensor.data, np.float32)
    if not 2**-8 < np.abs(values).max() < np.finfo(np.float16).max:
        return tensor
    return Tensor(tensor.name, "F16", tensor.shape, values.astype(np.float16).data.cast("B"))


def copy_weights(source: Path, folder: Path, in_16_bits: bool) -> bool:
    """Returns whether any tensor was rounded."""
    shards: list[list[Tensor]] = [[]]
    rounded = False
    for stored in stored_tensors(source):
        if stored.name.endswith(".bias") and len(stored.shape) == 4:
            continue  # A causal mask, which is not a weight.
        tensor = to_half(stored) if in_16_bits else stored
        rounded |= tensor is not stored
        if shards[-1] and sum(len(t.data) for t in [*shards[-1], tensor]) > SHARD_BYTES:
            shards.append([])
        shards[-1].append(tensor)

    places: dict[str, str] = {}
    for number, shard in enumerate(shards, 1):
        file = f"model-{number:05}-of-{len(shards):05}.safetensors"
        write_tensors(folder / file, shard)
        places |= {tensor.name: file for tensor in shard}
    size = sum(len(tensor.data) for shard in shards for tensor in shard)
    index = {"metadata": {"total_size": size}, "weight_map": places}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    config = json.loads((source / "config.json").read_text())
    if config.pop("transformers_weights", None):
        (folder / "config.json").write_text(json.dumps(config))
    return rounded
