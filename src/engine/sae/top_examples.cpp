// Streams a corpus for the places where a feature or a neuron is largest.
#include <algorithm>

#include "base/error.h"
#include "loaded/loaded_model.h"

namespace clearhead {
namespace {

class ExampleSearch {
 public:
  ExampleSearch(const Model& model, const ExamplesOptions& options)
      : model_(model),
        engine_(loaded(model)),
        options_(options),
        result_{options.sae ? options.sae->features() : options.hook} {
    request_ = {.keep = {at(result_.hook, {.indices = options.indices})},
                .logits = Logits::none,
                .edits = options.edits};
    if (options.sae) request_.edits.push_back(splice(*options.sae, true));
    const int usual =
        options.sae && options.sae->config().context > 0 ? options.sae->config().context : 128;
    window_ = options.window.value_or(std::min(usual, engine_.spec().context));
    if (window_ < 4 || window_ > engine_.spec().context)
      fail(ErrorKind::invalid_argument, "`window` is {}, but must be from 4 to {}", window_,
           engine_.spec().context);

    Probes probes;
    engine_.add_edits(probes, request_.edits, Lengths{window_});
    const std::vector<Region> regions =
        resolve_regions(engine_.spec(), request_.keep, Lengths{window_}, probes.features());
    if (regions.size() > 1 || regions[0].all_heads() > 0)
      fail(ErrorKind::invalid_argument,
           "{} must be one hook point with no heads, such as blocks.0.mlp.hook_post",
           quote(result_.hook));
    result_.hook = regions[0].point().name();
    for (const int index : regions[0].where().indices) result_.indices.push_back({index});
    active_.resize(result_.indices.size());
  }

  /// Each part of a long text gets the text's own special tokens around it.
  void add(const Input& input) {
    const Prompt prompt = engine_.prepare(input, {Fit::Keep::any_length});
    const std::span<const int> ids = prompt.ids;
    const auto is_own = [](const EncodedToken& token) { return token.text >= 0; };
    const bool is_text = input.text() != nullptr;
    const auto first = static_cast<int>(is_text ? std::ranges::find_if(prompt.tokens, is_own) -
                                                      prompt.tokens.begin()
                                        : engine_.bos ? 1
                                                      : 0);
    const auto last =
        static_cast<int>(is_text ? prompt.tokens.rend() - std::find_if(prompt.tokens.rbegin(),
                                                                       prompt.tokens.rend(), is_own)
                                 : prompt.size());
    const int room = std::max(window_ - first - (prompt.size() - last), 1);
    for (int begin = first; begin < last; begin += room) {
      const int count = std::min(room, last - begin);
      std::vector<int> part(ids.begin(), ids.begin() + first);
      part.insert(part.end(), ids.begin() + begin, ids.begin() + begin + count);
      part.insert(part.end(), ids.begin() + last, ids.end());
      engine_.transformer.check_ids(part);
      waiting_tokens_ += part.size();
      inputs_.emplace_back(std::move(part));
      parts_.push_back({result_.texts, first, count, begin - first});
      if (waiting_tokens_ >= Transformer::kStepRows) run_waiting();
    }
    ++result_.texts;
  }

  TopExamples finish() {
    run_waiting();
    if (result_.tokens == 0)
      fail(ErrorKind::invalid_argument, "the corpus has no tokens to search");
    for (size_t i = 0; i < active_.size(); ++i)
      result_.indices[i].frequency =
          static_cast<float>(static_cast<double>(active_[i]) / static_cast<double>(result_.tokens));
    return std::move(result_);
  }

  [[nodiscard]] uint64_t texts() const { return result_.texts; }

 private:
  struct Part {
    uint64_t text;
    int first;  ///< The text's own tokens in it,
    int count;
    int shift;  ///< and how much later they stand in the whole text.
  };

  void run_waiting() {
    const std::vector<Run> runs = model_.run_batch(inputs_, request_);
    for (size_t i = 0; i < runs.size(); ++i) {
      const Part& part = parts_[i];
      // An autoencoder is not trained for a decoder's huge first vector.
      const int first = std::max(part.first, options_.sae && engine_.spec().stack.causal ? 1 : 0);
      result_.tokens += part.first + part.count - first;
      for (size_t rank = 0; rank < active_.size(); ++rank) consider(runs[i], part, first, rank);
    }
    inputs_.clear();
    parts_.clear();
    waiting_tokens_ = 0;
    if (options_.on_progress) options_.on_progress({"searching", result_.texts, 0});
  }

  void consider(const Run& run, const Part& part, int first, size_t rank) {
    const float* values = run[result_.hook].data();
    const auto value = [&](int position) { return values[position * active_.size() + rank]; };
    const int end = part.first + part.count;
    TopExample example{part.text};
    for (int position = first; position < end; ++position) {
      active_[rank] += value(position) > 0 ? 1 : 0;
      if (value(position) > example.value) example = {part.text, position, value(position)};
    }
    std::vector<TopExample>& best = result_.indices[rank].examples;
    const auto place =
        std::ranges::upper_bound(best, example.value, std::greater(), &TopExample::value);
    if (example.value == 0 || place - best.begin() >= options_.top) return;
    const int begin = std::max(first, example.position - options_.context);
    for (int position = begin; position < end && position - example.position <= options_.context;
         ++position) {
      example.tokens.push_back(run.tokens[position]);
      example.values.push_back(value(position));
    }
    example.peak = example.position - begin;
    example.position += part.shift;
    best.insert(place, std::move(example));
    if (std::ssize(best) > options_.top) best.pop_back();
  }

  const Model& model_;
  const LoadedModel& engine_;
  const ExamplesOptions& options_;
  TopExamples result_;
  RunOptions request_;
  int window_ = 0;
  std::vector<uint64_t> active_;
  std::vector<Input> inputs_;
  std::vector<Part> parts_;
  size_t waiting_tokens_ = 0;
};

}  // namespace

TopExamples Model::top_examples(const TextSource& corpus, const ExamplesOptions& options) const {
  if (options.sae.has_value() == !options.hook.empty())
    fail(ErrorKind::invalid_argument, "give either an autoencoder or a `hook`");
  if (options.indices.empty())
    fail(ErrorKind::invalid_argument, "name a feature or a neuron with `index`");
  if (options.top < 1 || options.context < 0)
    fail(ErrorKind::invalid_argument, "`top` must be 1 or more, and `context` 0 or more");
  if (impl_->spec().encoder)
    fail(ErrorKind::unsupported,
         "clearhead searches no corpus with an encoder-decoder; run each text, and keep the hook "
         "point");
  ExampleSearch search(*this, options);
  corpus([&](const Input& input) { blame_input(search.texts(), 2, [&] { search.add(input); }); });
  return search.finish();
}

}  // namespace clearhead
