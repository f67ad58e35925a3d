#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

struct RunText {
  InputFlags input;
  TargetFlags target;
  ModelFlags model;
  RunOptions options;
  std::vector<std::string> keep;
  Where where;
  std::string logits = "none";

  void declare(Flags& flags) {
    input.declare(flags);
    flags.add(
        "--keep", "HOOK", keep,
        "A hook point, or a pattern with *; may be repeated. With none, their names are listed");
    flags.add("--head", "H", where.heads, "Only these heads, as in 4 or 4,5");
    flags.add("--position", "P", where.positions, "Only these positions; -1 is the last");
    flags.choice("--logits", {"all", "last", "none"}, logits, "Keep these too (default none)");
    flags.add("-o,--output", "FILE", options.save, "Stream them to this safetensors file");
    target.declare(flags, "What an encoder-decoder has written");
    flags.add("--truncate", options.truncate, "Keep the start of a text that is too long");
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  void list_hooks() const {
    const Model loaded = model.load();
    if (model.json) {
      JsonWriter json = model.begin_json(loaded.origin());
      json.field("hooks", loaded.hook_names());
      return json.finish();
    }
    for (const std::string& name : loaded.hook_names()) print_line("{}", name);
  }

  void run() {
    if (!options.save.empty() && !options.save.ends_with(".safetensors"))
      throw UsageError("-o takes a name that ends in .safetensors");
    if (keep.empty() && logits == "none") {
      if (!options.save.empty() || input.text || input.file || input.ids || !model.zeroed.empty()) {
        throw UsageError("name something to --keep; `clearhead run` alone lists the hook points");
      }
      return list_hooks();
    }
    for (const std::string& name : keep) options.keep.push_back(at(name, where));
    options.logits = logits == "all" ? Logits::all : logits == "last" ? Logits::last : Logits::none;
    options.target = target.read();
    const Input text = input.read(model.options.bos);
    const Model loaded = model.load();
    options.edits = model.edits(loaded);
    Run result = loaded.run(text, options);
    warn_if_cut(result.dropped);
    if (model.json) return write_json(result);
    if (!options.save.empty())
      return print_line("Saved {} tokens' values in {}", result.ids.size(),
                        printable(options.save));

    if (result.logits.size() > 0) result.kept["logits"] = result.logits;
    Table table("ll");
    for (const auto& [name, array] : result.kept)
      table.row({name, fmt::format("[{}]", fmt::join(array.shape(), ", "))});
    table.print();
    print_line("{}", dim("--json prints the values, and -o FILE.safetensors saves them."));
  }

  void write_json(const Run& result) const {
    JsonWriter json = model.begin_json(result.origin);
    json.field("ids", result.ids);
    json.field("tokens", result.tokens);
    json.field("logits", result.logits);
    json.key("kept").open('{');
    for (const auto& [name, array] : result.kept) json.field(name, array);
    json.close('}');
    json.finish();
  }
};

}  // namespace

Command run_command() {
  return make_command<RunText>(
      "run", "Read or save any activation",
      R"(run "The bank of the river" --keep "blocks.*.hook_resid_post" -o run.safetensors)");
}

}  // namespace clearhead::cli
