#include "embed/windows.h"

#include <algorithm>
#include <deque>

#include "base/error.h"

namespace clearhead {

int window_limit(const LoadedModel& model, std::optional<int> chosen) {
  const int context = model.spec().context;
  if (!chosen) {
    // A tokenizer with no limit has 1e30 here.
    const double stated =
        model.require_tokenizer().files.config["model_max_length"].number_or(context);
    return stated >= 1 && stated < context ? static_cast<int>(stated) : context;
  }
  if (*chosen >= 1 && *chosen <= context) return *chosen;
  fail(ErrorKind::invalid_argument, "`window` is {}, but must be from 1 to the model's context, {}",
       *chosen, context);
}

std::vector<TextWindow> slide_window(int tokens, int limit, int reserved,
                                     std::optional<int> overlap) {
  constexpr int kUsualOverlap = 128;
  const int room = limit - reserved;
  if (room < 1) {
    fail(ErrorKind::invalid_argument,
         "a window of {} tokens has no room for text beside the {} that each must hold; raise "
         "`window`",
         limit, reserved);
  }
  const int shared = overlap.value_or(std::min(kUsualOverlap, room / 2));
  if (shared < 0 || shared >= room) {
    fail(ErrorKind::invalid_argument,
         "`overlap` is {}, but must be from 0 to {}, as a window holds {} tokens of the text",
         shared, room - 1, room);
  }
  std::vector<TextWindow> windows;
  for (int first = 0, end = 0; end < tokens; first += room - shared) {
    end = std::min(first + room, tokens);
    windows.push_back({first, end - first});
  }
  return windows;
}

void read_windows(const LoadedModel& model, size_t count, const Edits& edits,
                  const ProgressCallback& on_progress, FunctionRef<Prompt(size_t)> make,
                  FunctionRef<void(size_t, const Prompt&, std::span<const float>)> report) {
  constexpr size_t kWindowsAtOnce = 256;
  const Transformer& transformer = model.transformer;
  Context context(transformer.backend());
  std::vector<float> logits;
  for (size_t first = 0; first < count; first += kWindowsAtOnce) {
    std::deque<Prompt> prompts;
    std::deque<Probes> probes;
    std::vector<Sequence> batch;
    for (size_t i = first; i < std::min(count, first + kWindowsAtOnce); ++i) {
      const Prompt& prompt = prompts.emplace_back(make(i));
      model.add_edits(probes.emplace_back(), edits, Lengths{prompt.size()});
      batch.push_back({.ids = prompt.ids,
                       .outputs = prompt.size(),
                       .probes = probes.back(),
                       .types = prompt.types});
    }
    transformer.run(context, batch, [&](const Transformer::Outputs& outputs) {
      const Tensor scores = transformer.logits(context, outputs.vectors);
      logits.resize(static_cast<size_t>(scores.rows) * scores.cols);
      transformer.backend().copy(scores, Tensor::dense(logits.data(), scores.rows, scores.cols));
      for (const float logit : logits) require_finite(logit);
      report(first + outputs.sequence, prompts[outputs.sequence], logits);
      if (on_progress) on_progress({"reading", first + outputs.sequence + 1, count});
    });
  }
}

}  // namespace clearhead
