// Reading the parts of a request that several routes share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/json_options.h"
#include "loaded/loaded_model.h"

namespace clearhead::serve {

inline constexpr std::string_view kBodyName = "the request";
/// Inputs, times the choices for each.
inline constexpr int kMaxSequences = 2048;
/// What a prompt's token takes, with its place in the text.
inline constexpr double kBytesPerToken = 32;

/// For a field that clearhead lacks: refuses all but its harmless values, given as JSON.
void require_neutral(const Json& field, const std::vector<std::string>& neutral);

std::optional<double> number_within(const Json& field, double min, double max);
std::optional<int> whole_within(const Json& field, int min, int max = Json::kIntMax);
/// The items of a list that may be no longer than that.
std::vector<Json> items_up_to(const Json& field, const std::string& name, size_t most);

struct NamedInput {
  std::string param;  ///< "prompt", or "prompt[2]".
  Input input;
};
/// A text, token ids, or a list of either.
std::vector<NamedInput> read_inputs(const Json& body, const std::string& name, int vocab);
/// Refuses an input that is empty, or longer than `limit`.
void require_length(const std::string& param, size_t tokens, int limit,
                    std::string_view advice = "");

/// No real text has more bytes than this, if it is to fit `limit` tokens.
inline size_t most_bytes(int limit) { return size_t{64} * limit; }
/// Refuses one that has, which spares the time and memory to tokenize it.
void require_bytes(const std::string& param, size_t bytes, int limit, std::string_view advice = "");

/// For a route that the served model cannot answer.
[[noreturn]] void refuse_route(const std::string& model, std::string_view why);

}  // namespace clearhead::serve
