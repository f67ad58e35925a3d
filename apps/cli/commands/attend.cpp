#include <algorithm>

#include "cli/attention_report.h"
#include "cli/commands.h"
#include "cli/common.h"

namespace clearhead::cli {
namespace {

const std::vector<std::string> kKindNames = {"encoder", "decoder", "cross"};

struct Attend {
  InputFlags input;
  TargetFlags target;
  std::string kind;
  ModelFlags model;
  AttendOptions options;
  int top = 8;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.add("--token", "WORD", options.token, "Show where this word looks");
    flags.add("--position", "P", options.position, "The same for the token at this position");
    flags.add("--to", "WORD", options.to, "Rank the heads by their weight on this word");
    flags.add("--layer", "L", options.layers, "Only these layers, as in 4 or 4,5");
    flags.add("--head", "H", options.heads, "Only these heads");
    flags.add("--top", "K", top, "How many heads to list (default 8)");
    flags.add("--truncate", options.truncate, "Keep the start of a text that is too long");
    flags.choice("--kind", kKindNames, kind,
                 "Of an encoder-decoder (default: cross with --target, else encoder)");
    target.declare(flags, "Its output; by default the model writes one");
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  void run() {
    if (options.position && !options.token.empty()) {
      throw UsageError("give --token or --position, not both");
    }
    require_at_least("--top", top, 0);
    if (!kind.empty())
      options.kind =
          static_cast<AttentionKind>(std::ranges::find(kKindNames, kind) - kKindNames.begin());
    options.target = target.read();
    const Input text = input.read(model.options.bos);
    const Model loaded = model.load();
    options.edits = model.edits(loaded);
    options.weights = model.json;
    const Attention attention = loaded.attend(text, options);
    warn_if_cut(attention.dropped);
    if (model.json) {
      write_json(loaded, attention);
    } else {
      std::string name = loaded.origin().model;
      if (loaded.config().encoder_layers > 0)
        name += ", " + kKindNames[static_cast<size_t>(attention.kind)] + " attention";
      print_attention(attention, {.model = name, .to = options.to, .top = top});
    }
  }

  void write_json(const Model& loaded, const Attention& attention) const {
    JsonWriter json = model.begin_json(loaded.origin());
    json.field("ids", attention.ids);
    json.field("tokens", attention.tokens);
    json.field("kind", kKindNames[static_cast<size_t>(attention.kind)]);
    json.field("key_ids", attention.key_ids);
    json.field("key_tokens", attention.key_tokens);
    json.field("layers", attention.layers);
    json.field("heads", attention.heads);
    json.field("targets", attention.targets);
    json.key("focus").objects(attention.focus, [&](const Focus& focus) {
      json.field("positions", focus.positions);
      json.key("heads").objects(focus.heads, [&](const HeadLink& link) {
        json.field("layer", link.layer);
        json.field("head", link.head);
        json.field("weight", link.weight);
        json.field("query", link.query);
        json.field("key", link.key);
      });
    });
    json.field("weights", attention.weights);
    json.finish();
  }
};

}  // namespace

Command attend_command() {
  return make_command<Attend>(
      "attend", "Show where each token looks",
      R"(attend "The animal didn't cross the street because it was too tired" --token it)");
}

}  // namespace clearhead::cli
