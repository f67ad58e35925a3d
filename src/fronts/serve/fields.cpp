#include "serve/fields.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "serve/fault.h"

namespace clearhead::serve {
namespace {

Input read_input(const Json& field, int vocab) {
  if (field.is_string()) return field.as_string();
  if (!field.is_array()) field.reject("a string or a list of token ids is expected");
  return field.as_ints(0, vocab - 1);
}

}  // namespace

void require_neutral(const Json& field, const std::vector<std::string>& neutral) {
  if (!field.present() || std::ranges::count(neutral, field.dump()) > 0) return;
  field.reject(
      "this server does not support that; leave the field out, or send " + join(neutral, " or "),
      ErrorKind::unsupported);
}

std::optional<double> number_within(const Json& field, double min, double max) {
  if (!field.present()) return std::nullopt;
  if (!field.is_number() || field.as_number() < min || field.as_number() > max)
    field.reject(fmt::format("a number from {} to {} is expected", min, max));
  return field.as_number();
}

std::optional<int> whole_within(const Json& field, int min, int max) {
  return field.present() ? std::optional(field.as_int(min, max)) : std::nullopt;
}

std::vector<Json> items_up_to(const Json& field, const std::string& name, size_t most) {
  if (field.is_array() && field.size() > most) {
    throw Fault(413, fmt::format("{} has {} items, but the limit is {}", name, field.size(), most),
                name, "request_too_large");
  }
  return field.items();
}

std::vector<NamedInput> read_inputs(const Json& body, const std::string& name, int vocab) {
  const Json field = body[name];
  if (field.is_string()) return {{name, field.as_string()}};
  if (!field.is_array() || field.size() == 0)
    field.reject("a string, a list of token ids, or a list of either is expected");
  if (field.first().is_number()) return {{name, read_input(field, vocab)}};
  std::vector<NamedInput> inputs;
  for (const Json& item : items_up_to(field, name, kMaxSequences))
    inputs.push_back({fmt::format("{}[{}]", name, inputs.size()), read_input(item, vocab)});
  return inputs;
}

void require_length(const std::string& param, size_t tokens, int limit, std::string_view advice) {
  if (tokens == 0) throw Fault(400, param + " is empty", param);
  if (tokens <= static_cast<size_t>(limit)) return;
  throw Fault(400,
              fmt::format("{} has {} tokens, but this model's maximum context length is {}{}",
                          param, tokens, limit, advice),
              param, "context_length_exceeded");
}

void require_bytes(const std::string& param, size_t bytes, int limit, std::string_view advice) {
  if (bytes <= most_bytes(limit)) return;
  throw Fault(400,
              fmt::format("{} has {} bytes, but this model's maximum context length is {} tokens{}",
                          param, bytes, limit, advice),
              param, "context_length_exceeded");
}

void refuse_route(const std::string& model, std::string_view why) {
  throw Fault(400, fmt::format("{} {}", model, why), "model", "unsupported_route");
}

}  // namespace clearhead::serve
