// `info` and `pull`: the same report, without and with the download.
#include "base/error.h"
#include "base/string_util.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

template <Info (*kOpen)(const std::string&, const LoadOptions&)>
struct Describe {
  std::optional<std::string> name;
  ModelFlags model;

  void declare(Flags& flags) {
    flags.add("name", "", name, "The model, in place of --model");
    model.declare(flags, kGpt2);
  }

  void run() {
    if (name) model.name = *name;
    const Info info = model.open(kOpen);
    const Config& config = info.config;
    std::vector<std::pair<std::string, uint64_t>> sizes = {
        {"parameters", config.parameters}, {"layers", config.layers},
        {"heads", config.heads},           {"kv_heads", config.kv_heads},
        {"head_dim", config.head_dim},     {"width", config.width},
        {"mlp_width", config.mlp_width},   {"vocab", config.vocab},
        {"context", config.context}};
    if (config.encoder_layers > 0) {
      sizes.insert(sizes.end(), {{"encoder_layers", config.encoder_layers},
                                 {"encoder_heads", config.encoder_heads}});
    }
    if (config.experts > 0) {
      sizes.insert(sizes.end(), {{"experts", config.experts},
                                 {"experts_per_token", config.experts_per_token},
                                 {"expert_width", config.expert_width}});
    }
    if (model.json) {
      JsonWriter json = model.begin_json(info.origin);
      json.field("folder", info.origin.folder);
      json.field("family", config.family);
      json.field("kind", config.kind);
      json.field("output", config.output);
      json.field("labels", config.labels);
      for (const auto& size : sizes) json.field(size.first, size.second);
      json.field("bytes", config.bytes);
      return json.finish();
    }
    Table table("ll");
    table.row({"model", printable(info.origin.model)});
    if (!info.origin.revision.empty()) table.row({"revision", info.origin.revision});
    table.row({"folder", printable(info.origin.folder)});
    if (!info.origin.base.empty()) table.row({"base", printable(info.origin.base)});
    table.row({"family", config.family});
    table.row({"kind", config.kind});
    table.row({"output", config.labels.empty() ? config.output
                                               : clip(printable(join(config.labels, ", ")), 80)});
    for (const auto& size : sizes) table.row({size.first, std::to_string(size.second)});
    table.row({"memory", format_bytes(static_cast<double>(config.bytes)) + " in " + config.dtype});
    table.print();
  }
};

}  // namespace

Command info_command() {
  return make_command<Describe<info>>("info", "Describe a model, without fetching its weights",
                                      "info -m distilbert/distilgpt2");
}

Command pull_command() {
  return make_command<Describe<pull>>("pull", "Download a model for later use",
                                      "pull -m distilbert/distilgpt2");
}

}  // namespace clearhead::cli
