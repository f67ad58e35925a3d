#include <algorithm>
#include <chrono>
#include <random>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

constexpr int kEmbedTexts = 32;

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::vector<int> random_ids(int count, int vocab, int seed = 1) {
  std::mt19937 random(seed);
  std::vector<int> ids(count);
  for (int& id : ids) id = static_cast<int>(random() % vocab);
  return ids;
}

/// A whole prompt, with logits for its last token only.
double time_prompt(const Model& model, int tokens, const Edits& edits) {
  const Input ids = random_ids(tokens, model.config().vocab);
  const Clock::time_point start = Clock::now();
  (void)model.run(ids, {.logits = Logits::last, .edits = edits});
  return seconds_since(start);
}

/// Greedy generation from a one-token prompt, so that every step is one row.
double time_decode(const Model& model, int tokens, const Edits& edits) {
  const Input ids = random_ids(1, model.config().vocab);
  const Clock::time_point start = Clock::now();
  model.generate(ids, {.max_tokens = tokens, .temperature = 0, .ignore_eos = true, .edits = edits});
  return seconds_since(start);
}

/// A batch of texts of equal length, to their sentence vectors.
double time_embed(const Model& model, int tokens, const Edits& edits) {
  std::vector<Input> texts;
  texts.reserve(kEmbedTexts);
  for (int i = 0; i < kEmbedTexts; ++i)
    texts.emplace_back(random_ids(tokens, model.config().vocab, i));
  const Clock::time_point start = Clock::now();
  (void)model.embed(texts, {.edits = edits});
  return seconds_since(start);
}

struct Measurement {
  std::string work;
  int tokens;
  std::vector<double> rates;  ///< Tokens a second, slowest first.

  [[nodiscard]] double best() const { return rates.back(); }
  [[nodiscard]] double median() const {
    return (rates[rates.size() / 2] + rates[(rates.size() - 1) / 2]) / 2;
  }
};

struct Bench {
  ModelFlags model;
  std::optional<int> prompt;
  std::optional<int> decode;
  std::optional<int> embed;
  int runs = 5;

  void declare(Flags& flags) {
    flags.add("--prompt", "N", prompt, "Tokens in the timed prompt (default 512; 0 skips it)");
    flags.add("-n,--decode", "N", decode, "Tokens to generate (default 128; 0 skips it)");
    flags.add("--embed", "N", embed,
              "Tokens in each of 32 texts to embed (default for encoders: 128)");
    flags.add("--runs", "N", runs, "Timed runs of each, after a warm-up (default 5)");
    model.options.draft = "none";
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  [[nodiscard]] Measurement measure(const Model& loaded, const std::string& work, int tokens,
                                    double (*time)(const Model&, int, const Edits&)) const {
    const Edits edits = model.edits(loaded);
    ProgressBar progress("runs");
    const int total = time == time_embed ? kEmbedTexts * tokens : tokens;
    Measurement result{work, total, {}};
    time(loaded, time == time_decode ? std::min(tokens, 8) : tokens, edits);
    for (int i = 1; i <= runs; ++i) {
      result.rates.push_back(total / time(loaded, tokens, edits));
      progress.callback()({work, static_cast<uint64_t>(i), static_cast<uint64_t>(runs)});
    }
    std::ranges::sort(result.rates);
    return result;
  }

  void run() const {
    require_at_least("--runs", runs, 1);
    const Model loaded = model.load();
    const int context = loaded.config().context;
    const bool writes = loaded.config().output == "next-token";
    const int prompt_tokens = prompt.value_or(std::min(512, context - 1));
    const int decode_tokens = decode.value_or(writes ? std::min(128, context - 2) : 0);
    const int embed_tokens = embed.value_or(writes ? 0 : std::min(128, loaded.embed({}).limit));
    if (embed_tokens > 0 && embed_tokens > loaded.embed({}).limit)
      throw UsageError("--embed is over the model's limit");
    if (prompt_tokens < 0 || prompt_tokens > context || decode_tokens < 0 ||
        decode_tokens >= context) {
      throw UsageError(fmt::format("--prompt and --decode must fit the context of {}", context));
    }
    std::vector<Measurement> results;
    if (prompt_tokens > 0) results.push_back(measure(loaded, "prompt", prompt_tokens, time_prompt));
    if (decode_tokens > 0) results.push_back(measure(loaded, "decode", decode_tokens, time_decode));
    if (embed_tokens > 0) results.push_back(measure(loaded, "embed", embed_tokens, time_embed));
    if (model.json) return write_json(loaded, results);

    const Runtime& runtime = loaded.runtime();
    print_line("{}, {}, {} kernels, {} threads", printable(loaded.origin().model), runtime.dtype,
               runtime.kernels, runtime.threads);
    Table table("lrrr");
    table.header({"work", "tokens", "best tokens/s", "median"});
    for (const Measurement& result : results) {
      table.row({result.work, std::to_string(result.tokens), fmt::format("{:.1f}", result.best()),
                 fmt::format("{:.1f}", result.median())});
    }
    table.print();
  }

  void write_json(const Model& loaded, const std::vector<Measurement>& results) const {
    JsonWriter json = model.begin_json(loaded.origin());
    json.field("kernels", loaded.runtime().kernels);
    json.field("threads", loaded.runtime().threads);
    json.key("results").objects(results, [&](const Measurement& result) {
      json.field("work", result.work);
      json.field("tokens", result.tokens);
      json.field("best", result.best());
      json.field("median", result.median());
    });
    json.finish();
  }
};

}  // namespace

Command bench_command() {
  return make_command<Bench>("bench", "Measure a model's speed", "bench --threads 2");
}

}  // namespace clearhead::cli
