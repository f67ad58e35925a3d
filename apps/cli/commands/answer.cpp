#include "base/string_util.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"
#include "formats/text_file.h"

namespace clearhead::cli {
namespace {

constexpr const char* kAnswerer = "distilbert/distilbert-base-cased-distilled-squad";

struct AnswerQuestion {
  std::optional<std::string> question;
  std::optional<std::string> context;
  std::optional<std::string> file;
  TextOptions reading;
  ModelFlags model;
  AnswerOptions options;

  void declare(Flags& flags) {
    flags.group("Input");
    flags.add("question", "", question, "The question, in quotes");
    flags.add("--context", "TEXT", context, "The text that holds the answer");
    flags.add("--file", "PATH", file, "Read the context from a file; - is standard input");
    flags.add_table(reading, {"quoting"});
    flags.group("Options");
    flags.add_table(options);
    model.declare(flags, kAnswerer);
    model.declare_zero(flags);
  }

  void run() {
    if (!question || trim(*question).empty()) throw UsageError("give a question, in quotes");
    if (context.has_value() == file.has_value())
      throw UsageError("give the text that holds the answer, with either --context or --file");
    options.context = file ? read_text(*file, reading) : context.value_or("");
    const Model loaded = model.load(Purpose::answer);
    options.edits = model.edits(loaded);
    ProgressBar progress("windows");
    options.on_progress = progress.callback();
    const AnswerSpans result = loaded.answer(*question, options);
    progress.erase();
    if (model.json) return model.print_json(loaded.origin(), result);

    Table table("rrrl");
    table.header({"score", "start", "end", "answer"});
    for (const AnswerSpan& answer : result.answers) {
      table.row({fmt::format("{:.4f}", answer.score), std::to_string(answer.start),
                 std::to_string(answer.end),
                 answer.text.empty() ? dim("(no answer)") : printable(answer.text)});
    }
    table.print();
  }
};

}  // namespace

Command answer_command() {
  return make_command<AnswerQuestion>(
      "answer", "Find the answer to a question in a text of any length",
      R"(answer "Who wrote the notes?" --context "Ada Lovelace wrote the notes in 1843.")");
}

}  // namespace clearhead::cli
