#include <utility>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

struct Generate {
  InputFlags input;
  ModelFlags model;
  GenerateOptions options;
  SchemaFlag schema;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.add_table(options);
    schema.declare(flags);
    model.generates = true;
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  void run() {
    const Input prompt = input.read();
    schema.read(options);
    const Model loaded = model.load(Purpose::generate);
    options.edits = model.edits(loaded);
    const Generation result =
        model.json ? loaded.generate(prompt, options) : stream(loaded, prompt);
    warn_if_cut(result.dropped);
    if (model.json) return model.print_json(loaded.origin(), result, {"dropped", "kept"});
    if ((loaded.config().kind != "decoder" || schema.file) &&
        result.finish_reason == FinishReason::length) {
      note(fmt::format("the text was cut at {} tokens; -n allows more", result.ids.size()));
    } else if (loaded.config().kind == "decoder" && !options.slide &&
               result.prompt_tokens + static_cast<int>(result.ids.size()) ==
                   loaded.config().context) {
      note(fmt::format("stopped at the end of the model's context, {} tokens; --slide goes on",
                       loaded.config().context));
    }
  }

  Generation stream(const Model& loaded, const Input& prompt) {
    // On a terminal the prompt leads in, dimmed. A pipe gets only the continuation.
    std::string lead = stdout_is_terminal() && input.text && loaded.config().kind == "decoder"
                           ? dim(printable(*input.text, true))
                           : "";
    ProgressBar progress("tokens");
    uint64_t steps = 0;
    bool silent = true;
    options.on_text = [&](std::string_view text) {
      if (silent && text.empty()) {  // A beam search has nothing to show until it ends.
        progress.callback()({"searching", ++steps});
        return true;
      }
      silent = false;
      progress.erase();
      print(std::exchange(lead, "") + printable(text, true));
      flush();
      return true;
    };
    Generation result = loaded.generate(prompt, options);
    if (!loaded.has_tokenizer()) {
      for (size_t i = 0; i < result.ids.size(); ++i) {
        print((i > 0 ? "," : "") + std::to_string(result.ids[i]));
      }
    }
    print("\n");
    return result;
  }
};

}  // namespace

Command generate_command() {
  return make_command<Generate>("generate", "Continue a text, or translate or summarise it",
                                R"(generate "Once upon a time" -n 40 --temperature 0.8 --seed 1)");
}

}  // namespace clearhead::cli
