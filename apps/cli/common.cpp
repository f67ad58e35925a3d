#include "cli/common.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"
#include "cli/terminal/terminal.h"
#include "formats/text_file.h"
#include "grammar/grammar_builder.h"

namespace clearhead::cli {

void ModelFlags::declare(Flags& flags, const std::string& usual, const std::string& unless) {
  fallback = usual;
  warn = [&flags](const std::string& message) { note(flags.spell(message)); };
  flags.add("--json", json, "Print the result as JSON");
  flags.group("Model");
  const auto add_model = [&](auto& target, const char* more) {
    flags.add("-m,--model", "NAME[@REVISION]|FOLDER", target,
              "A model on the Hugging Face Hub or on disk; for GGUF, NAME:Q4_K_M or FILE.gguf" +
                  (fallback.empty() ? "" : " (default " + fallback + unless + ")") + more);
  };
  several != nullptr ? add_model(*several, "; may be repeated") : add_model(name, "");
  flags.add_table(options, {generates ? "" : "draft"});
}

JsonWriter ModelFlags::begin_json(const Origin& origin) const {
  const auto if_any = [](const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
  };
  JsonWriter writer(print);
  writer.field("model", if_any(origin.model));
  writer.field("revision", if_any(origin.revision));
  if (!origin.base.empty()) writer.field("base", origin.base);
  writer.field("dtype", !dtype.empty()                ? dtype
                        : options.dtype == kAutoDtype ? "f32"
                                                      : options.dtype);
  return writer;
}

void ModelFlags::declare_zero(Flags& flags) {
  flags.add("--zero", "L.H", zeroed,
            "Ablate head H of layer L; may be repeated. For an encoder-decoder, put encoder., "
            "decoder. or cross. first");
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

void InputFlags::declare(Flags& flags, bool with_ids) {
  flags.group("Input");
  flags.add("text", "", text, "The text, in quotes");
  flags.add("--file", "PATH", file, "Read the text from a file; - is standard input");
  if (with_ids) flags.add("--ids", "1,2,3", ids, "Token ids in place of text");
  flags.add_table(reading, {"quoting"});
  flags.group("Options");
}

void InputFlags::declare_with_pair(Flags& flags) {
  declare(flags);
  flags.group("Input");
  flags.add("--pair", "TEXT", pair, "A second text, as a cross-encoder takes after its query");
  flags.group("Options");
}

Input InputFlags::read() const {
  const int given = (text ? 1 : 0) + (file ? 1 : 0) + (ids ? 1 : 0);
  if (given != 1) {
    throw UsageError(given == 0 ? "give a text, as an argument or with --file"
                                : "give only one of a text, --file and --ids");
  }
  if (ids && pair) throw UsageError("--pair goes with a text, not with --ids");
  if (ids) return parse_ids(*ids);
  std::string own = file ? read_text(*file, reading) : text.value_or("");
  if (!file) require_utf8(own, "the text");
  return pair ? Input::pair(std::move(own), *pair) : Input(std::move(own));
}

void SchemaFlag::declare(Flags& flags) {
  flags.add("--json-schema", "FILE", file, "Write one JSON value that fits this JSON Schema");
}

void SchemaFlag::read(GenerateOptions& options) const {
  if (!file) return;
  if (trim(*file).starts_with('{'))
    throw UsageError(
        "--json-schema takes a file; save the schema in one, or pipe it in and give -");
  options.json_schema = read_text(*file, {});
  (void)grammar::compile_schema(Json::parse_in_order(options.json_schema, *file));
}

void warn_if_cut(int dropped) {
  if (dropped == 0) return;
  const bool is_round = dropped % 1000 == 0;  // As the estimate for a huge text is.
  note(
      fmt::format("cut {}{} tokens to fit the model's context", is_round ? "about " : "", dropped));
}

}  // namespace clearhead::cli
