// Token classification. Spans are joined as in transformers' pipeline with aggregation "first".
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "embed/windows.h"
#include "embed/worded_text.h"

namespace clearhead {
namespace {

/// Neighbouring words with one label.
struct WordGroup {
  std::string_view label;  ///< Its first word's.
  ByteRange bytes;
  float score = 0;

  [[nodiscard]] size_t length(std::string_view text) const { return count_chars(bytes.in(text)); }
};

/// B-PER begins a name, and I-PER goes on with one. A label with neither prefix goes on too.
std::string_view without_bio(std::string_view label) {
  return label.starts_with("B-") || label.starts_with("I-") ? label.substr(2) : label;
}

/// Adds one window's groups, but for those labelled O, for "outside". `logits` start at its first
/// token. A word that began before the window is left to the one before.
void group_words(const WordedText& text, TextWindow window, const std::vector<std::string>& labels,
                 std::span<const float> logits, std::vector<WordGroup>& groups) {
  std::string_view label;
  int first = 0;
  int last = 0;
  int words = 0;
  double sum = 0;
  const auto close = [&] {
    if (words == 0 || without_bio(label) == "O") return;
    const ByteRange bytes = text.words_of(first, last);
    if (bytes.end > bytes.begin) groups.push_back({label, bytes, static_cast<float>(sum / words)});
  };
  for (int i = 0; i < window.count; ++i) {
    if (!text.opens_word(window.first + i)) continue;
    const std::span<const float> own = logits.subspan(i * labels.size(), labels.size());
    const auto best = std::ranges::max_element(own);
    const std::string_view next = labels[best - own.begin()];
    if (words == 0 || next.starts_with("B-") || without_bio(next) != without_bio(label)) {
      close();
      label = next;
      first = window.first + i;
      sum = words = 0;
    }
    double total = 0;
    for (const float logit : own) total += std::exp(double{logit} - *best);
    sum += 1 / total;
    ++words;
    last = window.first + i;
  }
  close();
}

/// Of groups from several windows that overlap, the longest stays; of equals, the likeliest.
std::vector<WordGroup> without_overlaps(std::vector<WordGroup> groups, std::string_view text) {
  std::ranges::stable_sort(groups, {}, [](const WordGroup& group) { return group.bytes.begin; });
  std::vector<WordGroup> kept;
  for (const WordGroup& group : groups) {
    if (kept.empty() || group.bytes.begin >= kept.back().bytes.end) {
      kept.push_back(group);
    } else if (std::pair(group.length(text), group.score) >
               std::pair(kept.back().length(text), kept.back().score)) {
      kept.back() = group;
    }
  }
  return kept;
}

std::vector<TaggedSpan> as_spans(const std::vector<WordGroup>& groups, std::string_view text) {
  CharacterCounter counter(text);
  std::vector<TaggedSpan> spans;
  for (const WordGroup& group : groups) {
    // Other schemes have E-, S-, L- and U- too.
    const bool has_prefix = group.label.size() > 2 && group.label[1] == '-';
    spans.push_back(
        {.label = std::string(group.label.substr(has_prefix ? 2 : 0)), .score = group.score});
    counter.place(group.bytes, spans.back());
  }
  return spans;
}

}  // namespace

Tags Model::tag(const std::vector<Input>& inputs, const TagOptions& options) const {
  impl_->require_head(HeadNeed::to_tag());
  const LoadedTokenizer& tokenizer = impl_->require_tokenizer();
  const int limit = window_limit(*impl_, options.window);
  const auto reserved = static_cast<int>(tokenizer.frame({}).size());
  (void)slide_window(0, limit, reserved, options.overlap);  // A bad size is no text's fault.

  std::vector<WordedText> texts;
  std::vector<std::pair<size_t, TextWindow>> windows;  // Each with the index of its text.
  for (size_t i = 0; i < inputs.size(); ++i) {
    blame_input(i, inputs.size(), [&] {
      if (inputs[i].text() == nullptr || inputs[i].second() != nullptr) {
        fail(ErrorKind::invalid_argument,
             "spans are parts of one text; for the logits of ids or a pair, use run");
      }
      texts.emplace_back(*impl_, *inputs[i].text(), WordedText::Words::marked);
    });
    for (const TextWindow window : slide_window(texts[i].size(), limit, reserved, options.overlap))
      windows.emplace_back(i, window);
  }

  for (const WordedText& text : texts) {
    if (text.warn_of_separate_accents(*impl_)) break;
  }

  const std::vector<std::string>& labels = impl_->spec().head.labels;
  std::vector<std::vector<WordGroup>> groups(inputs.size());
  const auto make = [&](size_t index) {
    const auto& [text, window] = windows[index];
    Prompt prompt{.tokens = tokenizer.frame(texts[text].tokens(window.first, window.count))};
    prompt.ids = ids_of(prompt.tokens);
    return prompt;
  };
  const auto take = [&](size_t index, const Prompt& prompt, std::span<const float> logits) {
    const auto& [text, window] = windows[index];
    const size_t before =
        std::ranges::find(prompt.tokens, 0, &EncodedToken::text) - prompt.tokens.begin();
    group_words(texts[text], window, labels, logits.subspan(before * labels.size()), groups[text]);
  };
  read_windows(*impl_, windows.size(), options.edits, options.on_progress, make, take);

  Tags tags;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& text = *inputs[i].text();
    tags.results.push_back(as_spans(without_overlaps(std::move(groups[i]), text), text));
  }
  return tags;
}

}  // namespace clearhead
