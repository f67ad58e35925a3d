#include "cli/common.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"
#include "cli/terminal.h"
#include "formats/text_file.h"

namespace clearhead::cli {

std::vector<int> parse_ids(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return c == ',' || c == '[' || c == ']' || c == '\n'; }, ' ');
  std::vector<int> ids;
  for (const std::string_view word : split(text, ' ')) {
    if (word.empty()) continue;
    const std::optional<long long> id = parse_integer(word);
    if (!id) throw UsageError("--ids takes whole numbers, as in 15496,11,616, not " + quote(word));
    if (*id < 0 || *id > std::numeric_limits<int>::max()) {
      fail(ErrorKind::invalid_argument, "token id {} is outside the vocabulary", *id);
    }
    ids.push_back(static_cast<int>(*id));
  }
  return ids;
}

void declare_text_options(Flags& flags, TextOptions& options) {
  flags.add("--encoding", "NAME", options.encoding, "Of files that are not UTF-8 or UTF-16");
  flags.add("--raw", options.raw, "Keep a file's byte order mark and line ends");
}

void ModelFlags::declare(Flags& flags, const std::string& usual, const std::string& unless) {
  fallback = usual;
  flags.add("--json", json, "Print the result as JSON");
  flags.group("Model");
  flags.add("-m,--model", "NAME[@REVISION]|FOLDER", name,
            "A model on the Hugging Face Hub, or on disk" +
                (fallback.empty() ? "" : " (default " + fallback + unless + ")"));
  flags.choice("--dtype", {"f32", "bf16", "int8"}, options.dtype, "Precision; only f32 is built");
  flags.choice("--device", {"cpu", "cuda"}, options.device, "Where to run; only cpu is built");
  flags.add("--threads", "N", options.threads, "Default: one for each core");
  flags.add("--bos", options.bos, "Put the model's first token before the text");
  flags.add("--offline", options.offline, "Use only models that are downloaded already");
}

void InputFlags::declare(Flags& flags, bool with_ids) {
  flags.group("Input");
  flags.add("text", "", text, "The text, in quotes");
  flags.add("--file", "PATH", file, "Read the text from a file; - is standard input");
  if (with_ids) flags.add("--ids", "1,2,3", ids, "Token ids in place of text");
  declare_text_options(flags, reading);
  flags.group("Options");
}

Input InputFlags::read(bool may_be_empty) const {
  const int given = (text ? 1 : 0) + (file ? 1 : 0) + (ids ? 1 : 0);
  if (given != 1) {
    throw UsageError(given == 0 ? "give a text, as an argument or with --file"
                                : "give only one of a text, --file and --ids");
  }
  Input input =
      ids ? Input(parse_ids(*ids)) : Input(file ? read_text(*file, reading) : text.value_or(""));
  if (input.text() != nullptr) require_utf8(*input.text(), "the text");
  const bool empty = input.text() != nullptr ? input.text()->empty() : input.ids()->empty();
  if (empty && !may_be_empty) fail(ErrorKind::invalid_argument, "the prompt is empty");
  return input;
}

void TargetFlags::declare(Flags& flags, const std::string& help) {
  flags.add("--target", "TEXT", text, help);
  flags.add("--target-ids", "1,2,3", ids, "The same as token ids");
}

std::optional<Input> TargetFlags::read() const {
  if (text && ids) throw UsageError("give --target or --target-ids, not both");
  if (ids) return Input(parse_ids(*ids));
  if (text) return Input(*text);
  return std::nullopt;
}

void warn_if_cut(int dropped) {
  if (dropped > 0) note(fmt::format("cut {} tokens to fit the model's context", dropped));
}

}  // namespace clearhead::cli
