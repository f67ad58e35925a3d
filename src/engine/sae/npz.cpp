#include "sae/npz.h"

#include <zip.h>

#include <cstring>

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "formats/npy.h"

namespace clearhead {
namespace {

StoredTensor as_tensor(std::string name, const std::shared_ptr<const std::string>& bytes,
                       const std::string& path) {
  const NpyHeader header(*bytes, path + ": " + name);
  if (header.item_bytes != sizeof(float))
    fail(ErrorKind::unsupported, "{}: {} must be float32", path, quote(name));
  StoredTensor tensor{.name = std::move(name), .dtype = "F32", .elements = 1};
  double floats = 1;
  for (const std::string_view size : split(header.shape, ',')) {
    if (trim(size).empty()) continue;
    tensor.elements *= tensor.shape.emplace_back(parse_integer(trim(size)).value_or(-1));
    floats *= static_cast<double>(tensor.shape.back());
  }
  if (static_cast<double>(header.offset) + sizeof(float) * floats !=
      static_cast<double>(bytes->size()))
    fail(ErrorKind::bad_file, "{} is damaged: the size of {} does not fit its shape", path,
         quote(tensor.name));
  tensor.invent = [bytes, offset = header.offset](uint64_t index) {
    float value = 0;
    std::memcpy(&value, bytes->data() + offset + index * sizeof value, sizeof value);
    return value;
  };
  return tensor;
}

}  // namespace

TensorIndex read_npz(const std::string& path) {
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  const auto require = [&](bool condition) {
    if (!condition)
      fail(ErrorKind::bad_file, "{} is not a whole .npz file; download it again", path);
  };
  require(archive != nullptr);
  TensorIndex tensors;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t entry;
    require(zip_stat_index(archive.get(), i, 0, &entry) == 0);
    require_memory(static_cast<double>(entry.size), "this autoencoder",
                   "use one with fewer features");
    // One byte more, so that the read reaches the end, where the checksum is compared.
    auto bytes = std::make_shared<std::string>(entry.size + 1, '\0');
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
        zip_fopen_index(archive.get(), i, 0), zip_fclose);
    require(file &&
            zip_fread(file.get(), bytes->data(), entry.size) ==
                static_cast<zip_int64_t>(entry.size) &&
            zip_fread(file.get(), &bytes->back(), 1) == 0);
    bytes->pop_back();
    const std::string name = replace_all(entry.name, ".npy", "");
    tensors[name] = as_tensor(name, bytes, path);
  }
  return tensors;
}

}  // namespace clearhead
