#include "formats/npy.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// The text of one value in the header, which is a Python dict: '<f4', False or (3, 4).
std::string_view npy_field(std::string_view header, std::string_view key) {
  const size_t at = header.find(fmt::format("'{}':", key));
  if (at == std::string_view::npos) return {};
  const std::string_view rest = trim(header.substr(at + key.size() + 3));
  if (rest.starts_with('(')) return rest.substr(1, rest.find(')') - 1);
  return trim(rest.substr(0, rest.find_first_of(",}")));
}

}  // namespace

NpyWriter::NpyWriter(const std::string& path, size_t width) : file_(path), width_(width) {
  file_.write(header());
}

// Always the same length, so that it can be written again once the rows are counted.
std::string NpyWriter::header() const {
  constexpr char kLength = 118;
  const std::string dict = fmt::format(
      "{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows(), width_);
  return std::string(kNpyMagic) + std::string{1, 0, kLength, 0} +
         fmt::format("{:{}}\n", dict, kLength - 1);
}

void NpyWriter::append(std::span<const float> rows) {
  file_.write({reinterpret_cast<const char*>(rows.data()), rows.size_bytes()});
  floats_ += rows.size();
}

void NpyWriter::commit() {
  file_.write_at(0, header());
  file_.commit();
}

NpyHeader::NpyHeader(std::string_view start, const std::string& path) {
  if (start.size() < 12 || !start.starts_with(kNpyMagic)) {
    fail(ErrorKind::bad_file, "{} is not a .npy file; `embed -o` writes one", path);
  }
  const size_t length_bytes = start[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::copy_n(&start[8], length_bytes, reinterpret_cast<char*>(&length));
  offset = 8 + length_bytes + length;
  const std::string_view header = start.substr(8 + length_bytes, length);

  const std::string_view type = npy_field(header, "descr");
  item_bytes = type == "'<f2'" ? 2 : type == "'<f4'" ? 4 : type == "'<f8'" ? 8 : 0;
  if (item_bytes == 0 || npy_field(header, "fortran_order") != "False") {
    fail(ErrorKind::unsupported,
         "{} must hold little-endian floats, row by row; save it again after "
         "np.ascontiguousarray(a, np.float32)",
         path);
  }
  shape = npy_field(header, "shape");
}

StoredTensor open_npy(const std::string& path) {
  StoredTensor tensor{.name = path, .file = std::make_shared<File>(File::open(path))};
  std::string start(std::min<uint64_t>(tensor.file->size(), 1 << 16), '\0');
  tensor.file->read_at(0, start.data(), start.size());
  const auto [offset, item_bytes, shape] = NpyHeader(start, path);
  tensor.offset = offset;
  tensor.dtype = fmt::format("F{}", 8 * item_bytes);

  const std::vector<std::string_view> sizes = split(shape, ',');
  const long long rows = parse_integer(trim(sizes[0])).value_or(-1);
  const long long width = sizes.size() == 2 ? parse_integer(trim(sizes[1])).value_or(0) : 0;
  if (rows < 0 || rows >= 1LL << 40 || width < 1 || width > 1 << 20) {
    fail(ErrorKind::bad_file, "{} has shape {}, but rows of vectors are expected", path,
         quote(shape));
  }
  tensor.shape = {static_cast<uint64_t>(rows), static_cast<uint64_t>(width)};
  tensor.elements = tensor.shape[0] * tensor.shape[1];
  if (tensor.offset + tensor.elements * item_bytes != tensor.file->size()) {
    fail(ErrorKind::bad_file, "{} is truncated or damaged: its size does not fit its shape, {}",
         path, format_shape(tensor.shape));
  }
  return tensor;
}

}  // namespace clearhead
