#include "formats/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "base/error.h"
#include "base/f16.h"
#include "base/string_util.h"
#include "formats/json.h"

namespace clearhead {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr uint64_t kMaxHeaderBytes = 100'000'000;

uint64_t bits_of(const Json& dtype) {
  static const std::map<std::string, int> bits = {
      {"BOOL", 8}, {"U8", 8},    {"I8", 8},   {"U16", 16}, {"I16", 16},
      {"F16", 16}, {"BF16", 16}, {"U32", 32}, {"I32", 32}, {"F32", 32},
      {"U64", 64}, {"I64", 64},  {"F64", 64}, {"C64", 64}, {"F4", 4}};
  const std::string& name = dtype.as_string();
  if (const auto found = bits.find(name); found != bits.end()) return found->second;
  if (name.starts_with("F8_")) return 8;
  if (name.starts_with("F6_")) return 6;
  dtype.reject("safetensors has no such type");
}

float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }

template <typename Stored, typename Convert>
void read_converted(const StoredTensor& tensor, uint64_t first, size_t count, float* into,
                    Convert convert) {
  std::array<Stored, 16384> buffer;
  for (size_t done = 0; done < count; done += buffer.size()) {
    const size_t size = std::min(buffer.size(), count - done);
    tensor.file->read_at(tensor.offset + (first + done) * sizeof(Stored), buffer.data(),
                         size * sizeof(Stored));
    std::transform(buffer.data(), buffer.data() + size, into + done, convert);
  }
}

std::string read_header(const File& file) {
  uint64_t size = 0;
  if (file.size() < sizeof size) {
    fail(ErrorKind::bad_file, "{} is truncated: it has only {} bytes", file.path(), file.size());
  }
  file.read_at(0, &size, sizeof size);
  if (std::string_view(reinterpret_cast<const char*>(&size), sizeof size) == "version ") {
    fail(ErrorKind::bad_file, "{} is a Git LFS pointer, not the weights; run `git lfs pull`",
         file.path());
  }
  if (size > kMaxHeaderBytes) {
    fail(ErrorKind::bad_file, "{} is not a safetensors file: it claims a header of {} bytes",
         file.path(), size);
  }
  if (size > file.size() - sizeof size) {
    fail(ErrorKind::bad_file, "{} is truncated: its header needs {} bytes, but the file has {}",
         file.path(), size, file.size());
  }
  std::string header(size, '\0');
  file.read_at(sizeof size, header.data(), size);
  return header;
}

struct Extent {
  uint64_t begin;
  uint64_t end;
  std::string name;
  bool operator<(const Extent& other) const {
    return std::pair(begin, end) < std::pair(other.begin, other.end);
  }
};

Extent describe(const Json& entry, StoredTensor& tensor) {
  if (!entry["shape"].is_array()) entry["shape"].reject("a list is expected");
  uint64_t bits = bits_of(entry["dtype"]);
  tensor.dtype = entry["dtype"].as_string();
  tensor.elements = 1;
  for (const Json& extent : entry["shape"].items()) {
    tensor.shape.push_back(extent.as_uint64());
    if (__builtin_mul_overflow(bits, tensor.shape.back(), &bits)) {
      entry["shape"].reject("no tensor is that large");
    }
    tensor.elements *= tensor.shape.back();
  }
  const Json offsets = entry["data_offsets"];
  if (!offsets.is_array() || offsets.size() != 2) offsets.reject("[begin, end] is expected");
  Extent extent{offsets.items()[0].as_uint64(), offsets.items()[1].as_uint64(), tensor.name};
  if (extent.end < extent.begin || bits % 8 != 0 || extent.end - extent.begin != bits / 8) {
    offsets.reject(fmt::format("{} of shape {} takes {} bytes", tensor.dtype,
                               format_shape(tensor.shape), bits / 8));
  }
  return extent;
}

void require_tiling(std::vector<Extent> extents, uint64_t data_bytes, const std::string& path) {
  std::sort(extents.begin(), extents.end());
  uint64_t end = 0;
  for (const Extent& extent : extents) {
    if (extent.begin != end) {
      fail(ErrorKind::bad_file, "{} is inconsistent: tensor {} {}", path, quote(extent.name),
           extent.begin < end ? "overlaps another" : "follows a gap");
    }
    end = extent.end;
  }
  if (end != data_bytes) {
    fail(ErrorKind::bad_file, "{} is {}: its header describes {} bytes of tensors, but {} follow",
         path, end > data_bytes ? "truncated" : "inconsistent", end, data_bytes);
  }
}

}  // namespace

void StoredTensor::require_floats() const {
  if (dtype == "F32" || dtype == "F16" || dtype == "BF16" || dtype == "F64") return;
  fail(ErrorKind::unsupported, "{}: tensor {} is {}, but weights must be F32, F16, BF16 or F64",
       file->path(), quote(name), quote(dtype));
}

void StoredTensor::read(uint64_t first, size_t count, float* into) const {
  require_floats();
  if (compute) {
    compute(first, count, into);
  } else if (invent) {
    for (size_t i = 0; i < count; ++i) into[i] = invent(first + i);
  } else if (dtype == "F32") {
    file->read_at(offset + first * sizeof(float), into, count * sizeof(float));
  } else if (dtype == "BF16") {
    read_converted<uint16_t>(*this, first, count, into, [](uint16_t x) { return from_bf16(x); });
  } else if (dtype == "F16") {
    read_converted<uint16_t>(*this, first, count, into, [](uint16_t x) { return from_f16(x); });
  } else {
    read_converted<double>(*this, first, count, into,
                           [](double x) { return static_cast<float>(x); });
  }
}

std::vector<float> StoredTensor::read_all() const {
  std::vector<float> values(elements);
  read(0, values.size(), values.data());
  return values;
}

TensorIndex open_safetensors(const std::string& path) {
  const auto file = std::make_shared<const File>(File::open(path));
  const std::string text = read_header(*file);
  const uint64_t data_start = sizeof(uint64_t) + text.size();
  const Json header = Json::parse(text, "the header of " + path);
  if (!header.is_object()) header.reject("an object is expected");
  if (header.has_duplicate_keys()) fail(ErrorKind::bad_file, "{} names a tensor twice", path);

  TensorIndex tensors;
  std::vector<Extent> extents;
  header.for_each_member([&](const std::string& name, const Json& entry) {
    if (name == "__metadata__") return;
    StoredTensor& tensor = tensors[name] = {.name = name, .file = file};
    extents.push_back(describe(entry, tensor));
    tensor.offset = data_start + extents.back().begin;
  });
  require_tiling(std::move(extents), file->size() - data_start, path);
  return tensors;
}

Json read_safetensors_metadata(const std::string& path) {
  return Json::parse(read_header(File::open(path)), "the header of " + path)["__metadata__"];
}

std::string format_shape(const std::vector<uint64_t>& shape) {
  constexpr size_t kShown = 8;
  std::vector<std::string> extents;
  for (size_t i = 0; i < std::min(shape.size(), kShown); ++i) {
    extents.push_back(std::to_string(shape[i]));
  }
  return fmt::format("[{}{}]", join(extents, ", "), shape.size() > kShown ? ", …" : "");
}

}  // namespace clearhead
