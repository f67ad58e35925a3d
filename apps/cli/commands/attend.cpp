#include "cli/commands.h"
#include "cli/common.h"
#include "cli/files/page_flags.h"
#include "cli/terminal/attention_report.h"
#include "inspect/leading_link.h"

namespace clearhead::cli {
namespace {

struct Attend {
  InputFlags input;
  AttendOptions options;
  ModelFlags model;
  PageFlags page;
  int top = 8;

  void declare(Flags& flags) {
    input.declare_with_pair(flags);
    flags.add("--top", "K", top, "How many heads to list (default 8)");
    page.declare(flags, "Also save an HTML page of the attention");
    flags.add_table(options);
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  void run() {
    if (options.position && !options.token.empty())
      throw UsageError("give --token or --position, not both");
    require_at_least("--top", top, 0);
    const Input text = input.read();
    ViewOptions drawing{.token = options.token,
                        .position = options.position,
                        .to = options.to,
                        .layers = options.layers,
                        .heads = options.heads,
                        .target = options.target,
                        .truncate = options.truncate,
                        .attention_only = true};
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
      model.print_json(loaded.origin(), attention, {"by_layer", "mean", "sinks", "dropped"});
    } else {
      std::string name = loaded.origin().model;
      if (loaded.config().encoder_layers > 0) name += ", " + name_of(attention.kind) + " attention";
      const ReportOptions report{.model = name, .to = options.to, .top = top};
      print_leading_head(loaded, text, attention, report);
      print_attention(attention, report);
    }
  }

  /// A mean over all heads hides what any one of them has found, so one head comes first.
  void print_leading_head(const Model& loaded, const Input& text, const Attention& attention,
                          const ReportOptions& report) const {
    if (attention.layers.size() * attention.heads.size() == 1) return;
    for (size_t occurrence = 0; occurrence < attention.focus.size(); ++occurrence) {
      const std::optional<HeadLink> link = leading_link(attention, attention.focus[occurrence]);
      if (!link) continue;
      // The first run kept only means, as every head's weights may not fit in memory.
      AttendOptions one_head = options;
      one_head.layers = {link->layer};
      one_head.heads = {link->head};
      return print_link(loaded.attend(text, one_head), occurrence, *link, report);
    }
  }
};

}  // namespace

Command attend_command() {
  return make_command<Attend>(
      "attend", "Show each token's attention weights",
      R"(attend "The animal didn't cross the street because it was too tired" --token it)");
}

}  // namespace clearhead::cli
