#include <utility>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal.h"

namespace clearhead::cli {
namespace {

struct Generate {
  InputFlags input;
  ModelFlags model;
  GenerateOptions options;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.add("-n,--max-tokens", "N", options.max_tokens, "New tokens at most (default 64)");
    flags.add("--temperature", "T", options.temperature, "0 is greedy; higher is more varied");
    flags.add("--top-k", "K", options.top_k, "Sample from the K likeliest (default 50; 0 is all)");
    flags.add("--top-p", "P", options.top_p, "Sample from the fewest whose chances sum to P");
    flags.add("--min-p", "P", options.min_p, "Skip tokens under P times the likeliest's chance");
    flags.add("--repetition-penalty", "R", options.repetition_penalty,
              "Above 1 discourages repeats");
    flags.add("--seed", "N", options.seed, "The same seed gives the same sample");
    flags.add("--stop", "TEXT", options.stop, "End before this text; may be repeated");
    flags.add("--ignore-eos", options.ignore_eos, "Go on past the end-of-text token");
    flags.add("--truncate", options.truncate, "Keep the end of a prompt that is too long");
    model.declare(flags, kGpt2);
  }

  void run() {
    const Input prompt = input.read(model.options.bos);
    const Model loaded = model.load();
    const Generation result =
        model.json ? loaded.generate(prompt, options) : stream(loaded, prompt);
    warn_if_cut(result.dropped);
    if (model.json) return write_json(loaded, result);
    if (result.prompt_tokens + static_cast<int>(result.ids.size()) == loaded.config().context) {
      note(fmt::format("stopped at the end of the model's context, {} tokens",
                       loaded.config().context));
    }
  }

  Generation stream(const Model& loaded, const Input& prompt) {
    // On a terminal the prompt leads in, dimmed. A pipe gets only the continuation.
    std::string lead = stdout_is_terminal() && input.text ? dim(printable(*input.text, true)) : "";
    options.on_text = [&](std::string_view text) {
      print(std::exchange(lead, "") + printable(text, true));
      flush();
      return true;
    };
    Generation result = loaded.generate(prompt, options);
    if (result.text.empty() && input.ids) {  // There may be no tokenizer to spell them.
      for (size_t i = 0; i < result.ids.size(); ++i) {
        print((i > 0 ? "," : "") + std::to_string(result.ids[i]));
      }
    }
    print("\n");
    return result;
  }

  void write_json(const Model& loaded, const Generation& result) const {
    JsonWriter json = model.begin_json(loaded.origin());
    json.field("text", result.text);
    json.field("ids", result.ids);
    json.field("logprobs", result.logprobs);
    json.field("finish_reason", result.finish_reason == FinishReason::stop ? "stop" : "length");
    json.field("seed", result.seed);
    json.field("prompt_tokens", result.prompt_tokens);
    json.finish();
  }
};

}  // namespace

Command generate_command() {
  return make_command<Generate>("generate", "Continue a text",
                                R"(generate "Once upon a time" -n 40 --temperature 0.8 --seed 1)");
}

}  // namespace clearhead::cli
