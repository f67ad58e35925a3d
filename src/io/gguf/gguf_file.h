// The header of a GGUF file: its metadata, and where its tensors lie.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/safetensors.h"
#include "gguf/gguf_types.h"

namespace clearhead {

struct GgufTensor {
  const GgufType* type;
  std::vector<uint64_t> shape;  ///< Outermost first, as in NumPy.
  uint64_t elements;
  uint64_t offset;  ///< In the file.
  std::shared_ptr<const File> file;

  [[nodiscard]] uint64_t bytes() const {
    return elements / type->block_weights * type->block_bytes;
  }
};

struct GgufFile {
  /// Checks the whole header, and that every tensor lies inside the file. No claimed size is
  /// allocated before its bytes have been read.
  static GgufFile open(const std::string& path);

  /// A tensor's weights as they are read. Its first `paired_rows` rows are in heads of `head_dim`,
  /// where row 2i was row i, and row 2i + 1 was row i + head_dim / 2. That is undone.
  [[nodiscard]] StoredTensor stored(const std::string& name, uint64_t paired_rows = 0,
                                    uint64_t head_dim = 0) const;

  Json metadata;  ///< Under the whole keys, without the tokenizer's lists, which are here:
  std::map<std::string, std::vector<std::string>> text_lists = {};
  std::map<std::string, std::vector<double>> number_lists = {};
  std::map<std::string, GgufTensor> tensors = {};
};

}  // namespace clearhead
