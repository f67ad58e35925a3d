#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "clearhead/error.hpp"

namespace clearhead {

/// What a Json throws for a value that does not fit.
class JsonError : public Error {
 public:
  JsonError(ErrorKind kind, const std::string& message, std::string path)
      : Error(kind, message), path_(std::make_shared<std::string>(std::move(path))) {}
  /// Such as "messages[2].content".
  [[nodiscard]] const std::string& path() const { return *path_; }

 private:
  std::shared_ptr<const std::string> path_;  // Copying an exception must not throw.
};

/// A value in an untrusted JSON file. Reading it as the wrong type throws an Error that
/// names the file and the key. A missing key gives a value that is not `present`.
class Json {
 public:
  /// `source` names the text in messages. Deep nesting is refused before it is parsed.
  static Json parse(std::string_view text, std::string source);
  /// The same, but `for_each_member` and `dump` then keep the text's order of keys.
  static Json parse_in_order(std::string_view text, std::string source);
  static Json load(const std::string& path);
  static Json empty(std::string source) { return parse("{}", std::move(source)); }

  [[nodiscard]] const std::string& source() const;
  /// Whether a key of the top-level object occurs twice.
  [[nodiscard]] bool has_duplicate_keys() const;

  /// The same for two Jsons only if they are the same place in the same document.
  [[nodiscard]] const void* identity() const { return node_; }
  [[nodiscard]] bool exists() const { return node_ != nullptr; }
  [[nodiscard]] bool present() const;  ///< It exists and is not null.
  /// Present, and not false, 0 or empty: what Python's `if` accepts.
  [[nodiscard]] bool truthy() const;
  [[nodiscard]] bool is_bool() const;
  [[nodiscard]] bool is_number() const;
  [[nodiscard]] bool is_string() const;
  [[nodiscard]] bool is_array() const;
  [[nodiscard]] bool is_object() const;

  Json operator[](std::string_view key) const;
  /// This value if it is present, or else `other`.
  [[nodiscard]] Json otherwise(const Json& other) const { return present() ? *this : other; }

  static constexpr int kIntMax = std::numeric_limits<int>::max();
  [[nodiscard]] int as_int(int min = 0, int max = kIntMax) const;
  [[nodiscard]] uint64_t as_uint64() const;
  /// Any whole number of 64 bits, with a negative one in two's complement.
  [[nodiscard]] uint64_t as_bits() const;
  [[nodiscard]] double as_number() const;
  [[nodiscard]] bool as_bool() const;
  [[nodiscard]] const std::string& as_string() const;

  [[nodiscard]] int int_or(int fallback, int min = 0, int max = kIntMax) const {
    return present() ? as_int(min, max) : fallback;
  }
  [[nodiscard]] double number_or(double fallback) const {
    return present() ? as_number() : fallback;
  }
  [[nodiscard]] bool bool_or(bool fallback) const { return present() ? as_bool() : fallback; }
  [[nodiscard]] std::string string_or(std::string_view fallback) const {
    return present() ? as_string() : std::string(fallback);
  }

  /// These treat a value that is not present as empty.
  [[nodiscard]] size_t size() const;
  [[nodiscard]] std::vector<Json> items() const;
  void for_each_member(FunctionRef<void(const std::string&, const Json&)> visit) const;
  /// A list's first item, which may not be `present`.
  [[nodiscard]] Json first() const;
  /// One whole number or a list of them.
  [[nodiscard]] std::vector<int> as_ints(int min = 0, int max = kIntMax) const;

  [[nodiscard]] std::string dump() const;
  /// For an object's member after `parse_in_order`: where in the text its colon ends.
  [[nodiscard]] size_t offset() const;

  /// Throws "FILE: KEY is VALUE, but <why>".
  [[noreturn]] void reject(std::string_view why, ErrorKind kind = ErrorKind::bad_file) const;
  /// Throws, saying that clearhead does not implement this value.
  [[noreturn]] void unsupported(std::string_view known = "") const;

 private:
  struct Document;
  static std::shared_ptr<Document> read(std::string_view text, std::string source);
  Json(std::shared_ptr<const Document> document, const nlohmann::json* node)
      : document_(std::move(document)), node_(node) {}

  std::shared_ptr<const Document> document_;
  const nlohmann::json* node_;
  const nlohmann::json* parent_ = nullptr;  // With the key, this names a missing value.
  std::string missing_key_;
};

/// `text` as a JSON string, quotes included. Invalid UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text);

}  // namespace clearhead
