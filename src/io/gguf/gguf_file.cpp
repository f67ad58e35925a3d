#include "gguf/gguf_file.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <set>

#include "base/error.h"
#include "base/string_util.h"
#include "base/tensor.h"

namespace clearhead {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;
constexpr uint64_t kMaxEntries = 1 << 16;
constexpr uint64_t kMaxListItems = 1 << 21;
constexpr uint64_t kMaxItemsInAll = 4 * kMaxListItems;

enum class ValueType : uint32_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  text,
  list,
  u64,
  i64,
  f64
};

/// Reads a header from front to back.
class HeaderReader {
 public:
  explicit HeaderReader(const File& file) : file_(file), size_(file.size()) {}

  [[nodiscard]] uint64_t position() const { return at_; }
  [[noreturn]] void reject(const std::string& why) const {
    fail(ErrorKind::bad_file, "{} is damaged: {}; download or convert it again", file_.path(), why);
  }

  std::string_view bytes(uint64_t count) {
    constexpr uint64_t kReadAhead = 1 << 20;
    if (count > kMaxHeaderBytes - at_)
      reject(fmt::format("its header claims over {}", format_bytes(kMaxHeaderBytes)));
    if (count > size_ - at_) reject("it is truncated inside its header");
    if (at_ + count > start_ + buffer_.size()) {
      start_ = at_;
      buffer_.resize(std::min(std::max(count, kReadAhead), size_ - at_));
      file_.read_at(start_, buffer_.data(), buffer_.size());
    }
    at_ += count;
    return std::string_view(buffer_).substr(at_ - count - start_, count);
  }

  template <typename Value>
  Value read() {
    Value value;
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }

  std::string text() { return std::string(bytes(read<uint64_t>())); }

  uint64_t count(uint64_t most, std::string_view what) {
    const auto claimed = read<uint64_t>();
    items_ += std::min(claimed, most);
    if (claimed > most || items_ > kMaxItemsInAll)
      reject(fmt::format("it claims {} {}", claimed, what));
    return claimed;
  }

  double number(ValueType type, const std::string& key) {
    double value = 0;
    switch (type) {
      case ValueType::u8:
      case ValueType::boolean: return read<uint8_t>();
      case ValueType::i8: return read<int8_t>();
      case ValueType::u16: return read<uint16_t>();
      case ValueType::i16: return read<int16_t>();
      case ValueType::u32: return read<uint32_t>();
      case ValueType::i32: return read<int32_t>();
      case ValueType::u64: return static_cast<double>(read<uint64_t>());
      case ValueType::i64: return static_cast<double>(read<int64_t>());
      case ValueType::f32: value = read<float>(); break;
      case ValueType::f64: value = read<double>(); break;
      default:
        reject(fmt::format("{} has a value of type {}", quote(key), static_cast<uint32_t>(type)));
    }
    if (!std::isfinite(value)) reject(fmt::format("{} holds {}", quote(key), value));
    return value;
  }

  std::string json_value(ValueType type, const std::string& key) {
    if (type == ValueType::text) return json_string(text());
    const double value = number(type, key);
    return type == ValueType::boolean ? fmt::format("{}", value != 0) : fmt::format("{}", value);
  }

 private:
  const File& file_;
  uint64_t size_;
  uint64_t at_ = 0;
  uint64_t items_ = 0;
  uint64_t start_ = 0;  // Of the buffer, in the file.
  std::string buffer_;
};

void read_signature(HeaderReader& reader, const std::string& path) {
  const std::string magic(reader.bytes(4));
  if (magic == "vers")
    fail(ErrorKind::bad_file, "{} is a Git LFS pointer, not the model; run `git lfs pull`", path);
  if (magic != "GGUF")
    fail(ErrorKind::bad_file,
         "{} is not a GGUF file: it starts with {}; download or convert it again", path,
         quote(magic));
  const auto version = reader.read<uint32_t>();
  if (version == 2 || version == 3) return;
  fail(ErrorKind::unsupported, "{} is {}, but clearhead reads little-endian versions 2 and 3", path,
       version > 0xFFFF ? "a big-endian GGUF file" : fmt::format("GGUF version {}", version));
}

void read_metadata(HeaderReader& reader, uint64_t entries, const std::string& path,
                   GgufFile& into) {
  std::set<std::string> keys;
  std::vector<std::string> members;
  for (uint64_t entry = 0; entry < entries; ++entry) {
    const std::string key = reader.text();
    if (!keys.insert(key).second) reader.reject(fmt::format("it has {} twice", quote(key)));
    const auto type = reader.read<ValueType>();
    if (type != ValueType::list) {
      members.push_back(fmt::format("{}:{}", json_string(key), reader.json_value(type, key)));
      continue;
    }
    const auto item_type = reader.read<ValueType>();
    const bool is_long = key.starts_with("tokenizer.");
    std::vector<std::string> items;
    std::vector<double> numbers;
    const uint64_t count =
        reader.count(is_long ? kMaxListItems : kMaxEntries, "items in " + quote(key));
    for (uint64_t item = 0; item < count; ++item) {
      if (is_long && item_type != ValueType::text) {
        numbers.push_back(reader.number(item_type, key));
      } else {
        items.push_back(is_long ? reader.text() : reader.json_value(item_type, key));
      }
    }
    if (!is_long) members.push_back(fmt::format("{}:[{}]", json_string(key), join(items, ",")));
    if (is_long) into.text_lists[key] = std::move(items);
    if (is_long) into.number_lists[key] = std::move(numbers);
  }
  into.metadata = Json::parse("{" + join(members, ",") + "}", path);
}

GgufTensor read_tensor(HeaderReader& reader, const std::string& name,
                       std::shared_ptr<const File> file) {
  const auto rank = reader.read<uint32_t>();
  if (rank < 1 || rank > 4) reader.reject(fmt::format("tensor {} has {} axes", quote(name), rank));
  GgufTensor tensor{.shape = std::vector<uint64_t>(rank), .elements = 1, .file = std::move(file)};
  for (uint32_t axis = rank; axis-- > 0;) {
    tensor.shape[axis] = reader.read<uint64_t>();
    if (__builtin_mul_overflow(tensor.elements, tensor.shape[axis], &tensor.elements) ||
        tensor.elements == 0 || tensor.elements > uint64_t{1} << 40) {
      reader.reject(fmt::format("tensor {} has an impossible size", quote(name)));
    }
  }
  tensor.type = &gguf_type(reader.read<uint32_t>(),
                           fmt::format("{}: tensor {}", tensor.file->path(), quote(name)));
  if (tensor.shape.back() % tensor.type->block_weights != 0) {
    reader.reject(fmt::format("the rows of tensor {} are not whole blocks of {}", quote(name),
                              tensor.type->name));
  }
  tensor.offset = reader.read<uint64_t>();
  return tensor;
}

/// Counts the tensors' offsets from the start of the file.
void place_tensors(const HeaderReader& reader, uint64_t file_bytes, GgufFile& file) {
  const uint64_t alignment = file.metadata["general.alignment"].int_or(32, 1, 1 << 24);
  const uint64_t start = round_up(reader.position(), alignment);
  std::multimap<uint64_t, std::pair<const std::string, GgufTensor>*> in_order;
  for (auto& entry : file.tensors) in_order.emplace(entry.second.offset, &entry);
  uint64_t end = 0;
  for (const auto& [offset, entry] : in_order) {
    if (offset < end || offset % alignment != 0)
      reader.reject(
          fmt::format("tensor {} overlaps another, or is not aligned", quote(entry->first)));
    end = offset + entry->second.bytes();
    if (offset > file_bytes || start + end > file_bytes) {
      reader.reject(fmt::format("it is truncated, with only {} bytes, before the end of tensor {}",
                                file_bytes, quote(entry->first)));
    }
    entry->second.offset += start;
  }
}

}  // namespace

GgufFile GgufFile::open(const std::string& path) {
  const auto file = std::make_shared<const File>(File::open(path));
  HeaderReader reader(*file);
  read_signature(reader, path);
  const uint64_t tensors = reader.count(kMaxEntries, "tensors");
  GgufFile result{Json::empty(path)};
  read_metadata(reader, reader.count(kMaxEntries, "keys"), path, result);
  for (uint64_t i = 0; i < tensors; ++i) {
    const std::string name = reader.text();
    if (!result.tensors.emplace(name, read_tensor(reader, name, file)).second)
      reader.reject(fmt::format("it has the tensor {} twice", quote(name)));
  }
  place_tensors(reader, file->size(), result);
  return result;
}

}  // namespace clearhead
