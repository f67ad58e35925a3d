// Keeping a huge text from being tokenized whole.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "loaded/loaded_model.h"
#include "text/unicode.h"

namespace clearhead {

int count_dropped(int cut, double left_out) {
  if (left_out == 0) return cut;
  const double total = std::min(cut + left_out, 2e9);
  const double unit = std::pow(10, std::max(std::floor(std::log10(total)) - 1, 0.0));
  return static_cast<int>(std::round(total / unit) * unit);
}

bool LoadedModel::keeps_end(Fit fit) const {
  const bool on_left = tokenizer.get() != nullptr && tokenizer.get()->files.truncates_left;
  return fit.keep == Fit::Keep::end || (fit.keep == Fit::Keep::start && on_left);
}

Excerpt LoadedModel::excerpt(const TextPipeline& pipeline, std::string_view text, Fit fit,
                             bool lower_case) const {
  constexpr size_t kCountedBytes = 2'000'000;  // These take a few tenths of a second.
  const size_t tokens = fit.cuts() ? fit.limit : spec().context;
  const bool counts = fit.counts || !fit.cuts();
  const size_t whole = counts ? kCountedBytes : std::min(32768 + 64 * tokens, kCountedBytes);
  require_utf8(text, "the text");
  if (text.size() <= whole || fit.keep == Fit::Keep::any_length) return {std::string(text)};

  const auto encode = [&](std::string_view part) {
    if (!lower_case) return pipeline.encode(part, heartbeat);
    const AlignedText lower = lowercase(AlignedText(part, ByteRange::of(0, part.size())));
    Encoding found = pipeline.encode(lower.str(), heartbeat);
    for (EncodedToken& token : found) token.bytes = lower.origin(token.bytes);
    return found;
  };
  if (fit.cuts())
    return take_excerpt(text, tokens, keeps_end(fit), pipeline.model().scores_whole_words(),
                        encode);

  // To refuse a text, it is enough that a start of it has tokens to spare.
  const auto refuse = [&](size_t seen, double left_out) {
    if (seen <= tokens) return;
    fail(ErrorKind::too_large,
         "the text has about {} tokens, but the model's context is {}; shorten it, or use "
         "`truncate=true`",
         count_dropped(static_cast<int>(seen), left_out), tokens);
  };
  std::string_view start = text.substr(0, std::min(32768 + 8 * tokens, text.size() / 2));
  start.remove_suffix(unfinished_utf8_suffix(start));
  if (const size_t seen = encode(start).size(); seen > tokens + 1024)
    refuse(seen, static_cast<double>(seen) * (text.size() - start.size()) / start.size());
  Excerpt part = take_excerpt(text, tokens, false, pipeline.model().scores_whole_words(), encode);
  if (part.tokens_left_out > 0) refuse(encode(part.text).size(), part.tokens_left_out);
  return part;
}

}  // namespace clearhead
