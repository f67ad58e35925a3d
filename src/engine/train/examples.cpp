#include "train/examples.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/tensor.h"

namespace clearhead {
namespace {

Encoding framed(const TextPipeline& pipeline, const std::vector<int>& ids) {
  Encoding plain(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) plain[i].id = ids[i];
  return pipeline.frame(plain);
}

}  // namespace

// A Feistel network permutes the next power of four. Cycle walking brings it back within range.
uint64_t shuffled(uint64_t index, uint64_t count, RandomKey key) {
  const auto half = static_cast<unsigned>(std::bit_width(count - 1) + 1) / 2;
  const uint64_t low = (uint64_t{1} << half) - 1;
  do {
    for (int round = 0; round < 4; ++round) {
      index = (index & low) << half | ((index >> half) ^ (key[round][index & low].bits() & low));
    }
  } while (index >= count);
  return index;
}

void require_in_vocabulary(const std::string& path, int token, int vocab) {
  if (token < vocab) return;
  fail(ErrorKind::invalid_argument, "{} has token {}, but the model's vocabulary ends at {}", path,
       token, vocab - 1);
}

CorpusExamples::CorpusExamples(const Corpus& corpus, TrainingObjective objective,
                               const TrainOptions& settings, Framing framing)
    : corpus_(corpus),
      objective_(objective),
      framing_(std::move(framing)),
      context_(*settings.context),
      key_(RandomKey(*settings.seed).named("examples")),
      size_(objective == TrainingObjective::pairs ? corpus.pairs() : corpus.tokens()),
      split_(static_cast<uint64_t>(static_cast<double>(size_) * (1 - *settings.held_out))) {
  require_in_vocabulary(corpus.path(), corpus.largest_id(), framing_.vocab);
  if (objective == TrainingObjective::pairs) {
    check_pairs();
  } else if (objective == TrainingObjective::next_token) {
    for (const EncodedToken& token : framing_.tokenizer->pipeline.frame(Encoding(1))) {
      if (token.text >= 0) break;
      bos_.push_back(token.id);
    }
    stride_ = context_ - static_cast<int>(bos_.size());
    overlap_ = 1;  // The last token is only a target.
  } else {
    const std::optional<int> mask = special_id(*framing_.tokenizer, {"mask_token"});
    if (!mask)
      fail(ErrorKind::invalid_argument, "an encoder needs a tokenizer that has a mask token");
    mask_ = *mask;
    stride_ = context_ - framing_.tokenizer->pipeline.frame_size(false);
  }
  if (stride_ < 1)
    fail(ErrorKind::invalid_argument, "a context of {} leaves no room beside the special tokens",
         context_);

  const bool holds_out = *settings.held_out > 0;
  if (split_ >= uint64_t{1} * stride_ + overlap_ &&
      (!holds_out || size_ - split_ > uint64_t{1} * overlap_))
    return;
  fail(ErrorKind::invalid_argument,
       "{} is too short: it has {} {}, of which {} are held out, but training needs {}{}{}",
       corpus.path(), size_, objective == TrainingObjective::pairs ? "pairs" : "tokens",
       size_ - split_, stride_ + overlap_,
       holds_out ? fmt::format(", and the held-out part {}", overlap_ + 1) : "",
       objective == TrainingObjective::pairs ? "" : "; use more text, or a shorter `context`");
}

void CorpusExamples::check_pairs() const {
  const auto check = [&](Corpus::Longest longest, size_t special, const char* part) {
    if (longest.tokens + special <= static_cast<size_t>(context_)) return;
    fail(ErrorKind::too_large,
         "{} line {}: the {} has {} tokens, but the context is {}; shorten it, or raise `context`",
         corpus_.path(), longest.line, part, longest.tokens + special, context_);
  };
  const Example first = pair(0);
  const auto [source, target] = corpus_.read_pair(0);
  check(corpus_.longest_source(), first.source.size() - source.size(), "source");
  check(corpus_.longest_target(), first.targets.size() - target.size(), "target");
}

uint64_t CorpusExamples::per_epoch() const {
  const uint64_t room = split_ - overlap_;
  return stride_ == 1 ? room : std::max<uint64_t>(room / stride_ - 1, 1);
}

Example CorpusExamples::training(uint64_t number) const {
  // Each epoch also shifts its windows, so that they start in other places.
  const uint64_t room = split_ - overlap_;
  const uint64_t count = per_epoch();
  const RandomKey epoch = key_[number / count];
  const uint64_t first = epoch.named("shift").below(room - count * stride_ + 1) +
                         shuffled(number % count, count, epoch) * stride_;
  Example example = objective_ == TrainingObjective::pairs
                        ? pair(first)
                        : window(first, split_, key_.named("masks")[number]);
  example.noise = key_.named("dropout")[number];
  return example;
}

uint64_t CorpusExamples::held_out_count() const {
  return size_ == split_ ? 0 : ceil_div<uint64_t>(size_ - split_ - overlap_, stride_);
}

Example CorpusExamples::held_out(uint64_t number) const {
  const uint64_t first = split_ + number * stride_;
  // The masks do not depend on the seed, so that runs can be compared.
  return objective_ == TrainingObjective::pairs ? pair(first)
                                                : window(first, size_, RandomKey()[number]);
}

Example CorpusExamples::window(uint64_t first, uint64_t end, RandomKey key) const {
  const std::vector<int> ids =
      corpus_.read(first, std::min<uint64_t>(stride_ + overlap_, end - first));
  if (objective_ == TrainingObjective::next_token) {
    Example example{{}, bos_, {ids.begin() + 1, ids.end()}};
    example.ids.insert(example.ids.end(), ids.begin(), ids.end() - 1);
    // A window starts anywhere, so nothing is learned about what follows the BOS token.
    if (!bos_.empty()) example.rows.resize(example.targets.size());
    std::iota(example.rows.begin(), example.rows.end(), static_cast<int>(bos_.size()));
    return example;
  }
  const Encoding tokens = framed(framing_.tokenizer->pipeline, ids);
  Example example{.ids = ids_of(tokens)};
  const auto start = std::ranges::find(tokens, 0, &EncodedToken::text) - tokens.begin();
  hide_some(example, static_cast<int>(start), static_cast<int>(ids.size()), key);
  return example;
}

// As for BERT: 15% of the tokens are chosen. Of those 80% are masked, 10% swapped and 10% left.
void CorpusExamples::hide_some(Example& example, int first, int count, RandomKey key) const {
  const long chosen = std::max(std::lround(0.15 * count), 1L);
  for (int i = 0; i < chosen; ++i) {
    const int row = example.rows.emplace_back(first + static_cast<int>(shuffled(i, count, key)));
    example.targets.push_back(example.ids[row]);
    const double fate = key.named("fate")[i].uniform();
    if (fate < 0.9)
      example.ids[row] =
          fate < 0.8 ? mask_ : static_cast<int>(key.named("swap")[i].below(framing_.vocab));
  }
}

// The decoder reads the target shifted right, after its start token (teacher forcing).
Example CorpusExamples::pair(uint64_t index) const {
  const TokenizerFiles& tokenizer = *framing_.tokenizer;
  const auto [source, target] = corpus_.read_pair(index);
  const Encoding written =
      framed(tokenizer.target ? *tokenizer.target : tokenizer.pipeline, target);
  Example example{
      ids_of(framed(tokenizer.pipeline, source)), {framing_.decoder_start}, ids_of(written)};
  if (framing_.end && written.back().text >= 0) example.targets.push_back(*framing_.end);
  example.ids.insert(example.ids.end(), example.targets.begin(), example.targets.end() - 1);
  return example;
}

}  // namespace clearhead
