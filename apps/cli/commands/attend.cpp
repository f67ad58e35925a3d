#include "cli/commands.h"
#include "cli/common.h"
#include "cli/files/page_flags.h"
#include "cli/terminal/attention_report.h"

namespace clearhead::cli {
namespace {

struct Attend {
  InputFlags input;
  FocusFlags focus;
  ModelFlags model;
  PageFlags page;
  int top = 8;

  void declare(Flags& flags) {
    input.declare(flags);
    focus.declare(flags, "(default: cross with --target, else encoder)");
    flags.add("--top", "K", top, "How many heads to list (default 8)");
    page.declare(flags, "Also save a page that draws it");
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  void run() {
    AttendOptions options = focus.read();
    require_at_least("--top", top, 0);
    const Input text = input.read(model.options.bos);
    ViewOptions drawing{.attention_only = true};
    focus.fill(drawing);
    page.prepare(drawing);
    const Model loaded = model.load();
    options.edits = model.edits(loaded);
    options.weights = model.json;
    const Attention attention = loaded.attend(text, options);
    if (page.wanted()) {
      drawing.kind = attention.kind;
      drawing.edits = options.edits;
      page.save(loaded.view(text, drawing));
    }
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
