#include "cli/common.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"
#include "cli/terminal/terminal.h"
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
  flags.choice("--dtype", {"f32", "bf16", "int8"}, options.dtype,
               "Precision of matrix products (default f32)");
  flags.choice("--device", {"cpu", "cuda"}, options.device, "Where to run; only cpu is built");
  flags.add("--threads", "N", options.threads, "Default: one for each core");
  flags.add("--bos", options.bos, "Put the model's first token before the text");
  flags.add("--offline", options.offline, "Use only models that are downloaded already");
}

JsonWriter ModelFlags::begin_json(const Origin& origin) const {
  const auto if_any = [](const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
  };
  JsonWriter writer(print);
  writer.field("model", if_any(origin.model));
  writer.field("revision", if_any(origin.revision));
  writer.field("dtype", options.dtype);
  return writer;
}

void ModelFlags::declare_zero(Flags& flags) {
  flags.add("--zero", "L.H", zeroed,
            "Switch a head off; may be repeated. Put encoder., decoder. or cross. first if the "
            "model has all three");
}

Edits ModelFlags::edits(const Model& model) const {
  const Config& config = model.config();
  Edits result;
  for (const std::string& head_name : zeroed) {
    std::vector<std::string_view> parts = split(head_name, '.');
    if (parts.size() == 2) parts.insert(parts.begin(), config.kind);
    const auto number = [&](size_t i) {
      return parts.size() == 3 ? parse_integer(parts[i]).value_or(-1) : -1;
    };
    if (number(1) < 0 || number(2) < 0)
      throw UsageError("--zero takes LAYER.HEAD, as in 9.6, not " + quote(head_name));
    const bool both = config.encoder_layers > 0;
    const std::string_view kind = parts[0];
    if (both ? kind != "encoder" && kind != "decoder" && kind != "cross" : kind != config.kind) {
      fail(ErrorKind::invalid_argument, "--zero {} does not fit {}; write {}{}.{}", head_name,
           model.origin().model, both ? "encoder., decoder. or cross. before " : "", number(1),
           number(2));
    }
    const bool in_encoder = both && kind == "encoder";
    const int layers = in_encoder ? config.encoder_layers : config.layers;
    const int heads = in_encoder ? config.encoder_heads : config.heads;
    if (number(1) >= layers || number(2) >= heads) {
      fail(ErrorKind::invalid_argument,
           "there is no head {}; the layers are 0 to {}, and their heads 0 to {}", head_name,
           layers - 1, heads - 1);
    }
    result.push_back(zero(fmt::format("{}.{}.{}.hook_z",
                                      !both        ? "blocks"
                                      : in_encoder ? "encoder"
                                                   : "decoder",
                                      number(1), kind == "cross" ? "cross_attn" : "attn"),
                          {.heads = {static_cast<int>(number(2))}}));
  }
  return result;
}

void TokenFlag::declare(Flags& flags, const std::string& name, const std::string& help) {
  flag = name;
  flags.add(name, "TOKEN", texts, help);
  flags.add(name + "-id", "ID", ids, "The same as a token id");
}

std::vector<Input> TokenFlag::read() const {
  std::vector<Input> tokens(texts.begin(), texts.end());
  for (const int id : ids) tokens.emplace_back(std::vector{id});
  return tokens;
}

std::optional<Input> TokenFlag::read_one() const {
  const std::vector<Input> tokens = read();
  if (tokens.size() > 1) throw UsageError(fmt::format("give one {} at most", flag));
  return tokens.empty() ? std::nullopt : std::optional(tokens[0]);
}

void write_candidates(JsonWriter& json, const std::vector<Candidate>& candidates) {
  json.objects(candidates, [&](const Candidate& candidate) {
    json.field("id", candidate.id);
    json.field("token", candidate.token);
    json.field("prob", candidate.prob);
  });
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

void FocusFlags::declare(Flags& flags, const std::string& default_kind) {
  flags.add("--token", "WORD", chosen.token, "Show where this word looks");
  flags.add("--position", "P", chosen.position, "The same for the token at this position");
  flags.add("--to", "WORD", chosen.to, "Rank the heads by their weight on this word");
  flags.add("--layer", "L", chosen.layers, "Only these layers, as in 4 or 4,5");
  flags.add("--head", "H", chosen.heads, "Only these heads");
  flags.add("--truncate", chosen.truncate, "Keep the start of a text that is too long");
  flags.choice("--kind", kKindNames, kind, "Of an encoder-decoder " + default_kind);
  target.declare(flags, "Its output; by default the model writes one");
}

AttendOptions FocusFlags::read() const {
  if (chosen.position && !chosen.token.empty())
    throw UsageError("give --token or --position, not both");
  AttendOptions options = chosen;
  if (!kind.empty())
    options.kind =
        static_cast<AttentionKind>(std::ranges::find(kKindNames, kind) - kKindNames.begin());
  options.target = target.read();
  return options;
}

void FocusFlags::fill(ViewOptions& options) const {
  const AttendOptions given = read();
  options.token = given.token;
  options.position = given.position;
  options.to = given.to;
  options.kind = given.kind;
  options.layers = given.layers;
  options.heads = given.heads;
  options.target = given.target;
  options.truncate = given.truncate;
}

void warn_if_cut(int dropped) {
  if (dropped > 0) note(fmt::format("cut {} tokens to fit the model's context", dropped));
}

}  // namespace clearhead::cli
