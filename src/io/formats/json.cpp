#include "formats/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/file.h"
#include "formats/text_file.h"

namespace clearhead {
namespace {

constexpr int kMaxDepth = 64;
constexpr size_t kMaxValues = 8'000'000;  // The largest tokenizers hold about two million.
constexpr uint64_t kMaxFileBytes = 100'000'000;

/// Checks the nesting and the number of values, and counts the top-level keys.
size_t survey(std::string_view text, std::string_view source) {
  int depth = 0;
  size_t values = 0;
  size_t keys = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    }
    if (c == ':' && depth == 1) ++keys;
    if ((c == ']' || c == '}') && depth > 0) --depth;
    if ((c == '[' || c == '{') && ++depth > kMaxDepth) {
      fail(ErrorKind::bad_file, "{} is nested more than {} levels deep", source, kMaxDepth);
    }
    if ((c == ',' || c == '[' || c == '{') && ++values > kMaxValues) {
      fail(ErrorKind::bad_file, "{} holds more than {} values", source, kMaxValues);
    }
  }
  return keys;
}

/// Paths are wanted only for messages, so they are searched for and not carried along.
bool find_path(const nlohmann::json& from, const nlohmann::json* target, std::string& path) {
  if (&from == target) return true;
  if (!from.is_structured()) return false;
  size_t index = 0;
  for (auto child = from.begin(); child != from.end(); ++child, ++index) {
    if (!find_path(*child, target, path)) continue;
    path.insert(0, from.is_object() ? "." + child.key() : fmt::format("[{}]", index));
    return true;
  }
  return false;
}

/// Where in the text each member of an object is. nlohmann's own ordered_json would take quadratic
/// time over a large object.
using KeyOrder = std::unordered_map<const nlohmann::json*, size_t>;

/// `root` is what `text` was parsed to.
KeyOrder find_key_order(std::string_view text, const nlohmann::json& root) {
  struct Open {
    const nlohmann::json* node;  // Null in a value that a repeated key has replaced.
    size_t items = 0;
  };
  KeyOrder order;
  std::vector<Open> open;
  const nlohmann::json* next = &root;
  std::string_view last_string;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      const size_t start = i;
      for (++i; text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
      last_string = text.substr(start, i + 1 - start);
    }
    if (c == '[' || c == '{') open.push_back({next});
    if (c == ']' || c == '}') open.pop_back();
    if (c != '[' && c != ',' && c != ':') continue;
    auto& [node, items] = open.back();
    next = nullptr;
    if (node != nullptr && node->is_array() && items < node->size()) next = &(*node)[items++];
    if (node == nullptr || !node->is_object() || c != ':') continue;
    const auto member = node->find(nlohmann::json::parse(last_string).get<std::string>());
    if (member != node->end()) order[next = &*member] = i;
  }
  return order;
}

std::string dump_text(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

struct Json::Document {
  std::string source;
  nlohmann::json root;
  size_t keys_in_text;
  KeyOrder key_order = {};
};

std::shared_ptr<Json::Document> Json::read(std::string_view text, std::string source) {
  const size_t keys = survey(text, source);
  nlohmann::json root;
  try {
    root = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    std::string_view reason = error.what();
    reason = reason.substr(0, reason.find("; last read"));
    fail(ErrorKind::bad_file, "{} is not valid JSON: {}", source,
         reason.substr(reason.find("] ") + 2, 200));
  }
  return std::make_shared<Document>(Document{std::move(source), std::move(root), keys});
}

Json Json::parse(std::string_view text, std::string source) {
  const std::shared_ptr<Document> document = read(text, std::move(source));
  return {document, &document->root};
}

Json Json::parse_in_order(std::string_view text, std::string source) {
  text = text.substr(0, text.find('\0'));  // The parser stops there.
  const std::shared_ptr<Document> document = read(text, std::move(source));
  document->key_order = find_key_order(text, document->root);
  return {document, &document->root};
}

Json Json::load(const std::string& path) {
  const std::string bytes = read_file(path, kMaxFileBytes);
  // JSON in UTF-16, as PowerShell saves it, has a zero among its first bytes.
  const bool wide = bytes.find('\0') < 4;
  return wide ? parse(read_text(path, {}), path) : parse(bytes, path);
}

const std::string& Json::source() const { return document_->source; }
bool Json::has_duplicate_keys() const { return document_->root.size() < document_->keys_in_text; }

bool Json::present() const { return exists() && !node_->is_null(); }
bool Json::is_bool() const { return exists() && node_->is_boolean(); }
bool Json::is_number() const { return exists() && node_->is_number(); }
bool Json::is_string() const { return exists() && node_->is_string(); }
bool Json::is_array() const { return exists() && node_->is_array(); }
bool Json::is_object() const { return exists() && node_->is_object(); }
size_t Json::size() const { return present() ? node_->size() : 0; }

bool Json::truthy() const {
  if (is_bool()) return as_bool();
  if (is_number()) return as_number() != 0;
  return is_string() ? !as_string().empty() : size() > 0;
}

Json Json::operator[](std::string_view key) const {
  if (present()) {
    if (!is_object()) reject("an object is expected");
    const auto found = node_->find(std::string(key));
    if (found != node_->end()) return {document_, &*found};
  }
  Json missing(document_, nullptr);
  missing.parent_ = exists() ? node_ : parent_;
  missing.missing_key_ = fmt::format("{}.{}", missing_key_, key);
  return missing;
}

int Json::as_int(int min, int max) const {
  const double value = is_number() ? as_number() : 0;
  if (!is_number() || value < min || value > max || value != static_cast<int>(value)) {
    reject(fmt::format("a whole number from {} to {} is expected", min, max));
  }
  return static_cast<int>(value);
}

uint64_t Json::as_uint64() const {
  if (!exists() || !node_->is_number_unsigned()) reject("a whole number of 0 or more is expected");
  return node_->get<uint64_t>();
}

uint64_t Json::as_bits() const {
  if (!exists() || !node_->is_number_integer()) reject("a whole number is expected");
  return node_->get<uint64_t>();
}

double Json::as_number() const {
  if (!is_number()) reject("a number is expected");
  return node_->get<double>();
}

bool Json::as_bool() const {
  if (!is_bool()) reject("true or false is expected");
  return node_->get<bool>();
}

const std::string& Json::as_string() const {
  if (!is_string()) reject("a string is expected");
  return node_->get_ref<const std::string&>();
}

std::vector<Json> Json::items() const {
  if (!present()) return {};
  if (!is_array()) reject("a list is expected");
  std::vector<Json> items;
  items.reserve(size());
  for (const nlohmann::json& item : *node_) items.push_back({document_, &item});
  return items;
}

void Json::for_each_member(FunctionRef<void(const std::string&, const Json&)> visit) const {
  if (!present()) return;
  if (!is_object()) reject("an object is expected");
  std::vector<nlohmann::json::const_iterator> members;
  for (auto member = node_->begin(); member != node_->end(); ++member) members.push_back(member);
  if (const KeyOrder& order = document_->key_order; !order.empty())
    std::ranges::sort(members, {}, [&](const auto& member) { return order.at(&*member); });
  for (const auto& member : members) visit(member.key(), {document_, &*member});
}

Json Json::first() const {
  return {document_, is_array() && size() > 0 ? &node_->front() : nullptr};
}

std::vector<int> Json::as_ints(int min, int max) const {
  if (is_number()) return {as_int(min, max)};
  std::vector<int> numbers;
  for (const Json& item : items()) numbers.push_back(item.as_int(min, max));
  return numbers;
}

std::string Json::dump() const {
  if (!exists()) return "null";
  if (document_->key_order.empty() || !node_->is_structured()) return dump_text(*node_);
  std::vector<std::string> parts;
  if (is_array()) {
    for (const Json& item : items()) parts.push_back(item.dump());
    return "[" + join(parts, ",") + "]";
  }
  for_each_member([&](const std::string& key, const Json& value) {
    parts.push_back(json_string(key) + ":" + value.dump());
  });
  return "{" + join(parts, ",") + "}";
}

size_t Json::offset() const { return document_->key_order.at(node_) + 1; }

void Json::reject(std::string_view why, ErrorKind kind) const {
  constexpr size_t kShown = 80;
  std::string path;
  find_path(document_->root, exists() ? node_ : parent_, path);
  path += missing_key_;
  if (path.starts_with('.')) path.erase(0, 1);
  std::string value = exists() ? dump() : "missing";
  if (value.size() > kShown) value = value.substr(0, kShown) + "…";
  path = path.substr(0, 200);
  throw JsonError(kind,
                  fmt::format("{}: {} is {}, but {}", source(), path.empty() ? "the content" : path,
                              value, why),
                  path);
}

void Json::unsupported(std::string_view known) const {
  reject(known.empty() ? "clearhead does not support that"
                       : fmt::format("clearhead supports only {}", known),
         ErrorKind::unsupported);
}

std::string json_string(std::string_view text) { return dump_text(std::string(text)); }

}  // namespace clearhead
