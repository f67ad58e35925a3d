#include <fmt/ranges.h>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

struct RunText {
  InputFlags input;
  ModelFlags model;
  RunOptions options{.logits = Logits::none};
  std::vector<std::string> keep;
  Where where;

  void declare(Flags& flags) {
    input.declare_with_pair(flags);
    flags.add(
        "--keep", "HOOK", keep,
        "A hook point, or a pattern with *; may be repeated. With none, their names are listed");
    flags.add("--head", "H", where.heads, "Only these heads, as in 4 or 4,5");
    flags.add("--position", "P", where.positions, "Only these positions; -1 is the last");
    flags.add_table(options);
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
    if (keep.empty() && options.logits == Logits::none) {
      if (!options.save.empty() || input.given() || !model.zeroed.empty()) {
        throw UsageError("name something to --keep; `clearhead run` alone lists the hook points");
      }
      return list_hooks();
    }
    for (const std::string& name : keep) options.keep.push_back(at(name, where));
    const Input text = input.read();
    const Model loaded = model.load();
    options.edits = model.edits(loaded);
    Run result = loaded.run(text, options);
    warn_if_cut(result.dropped);
    if (model.json)
      return model.print_json(
          result.origin, result,
          {"dropped", "source_ids", "source_tokens", "parts", "origin", "dtype"});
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
};

}  // namespace

Command run_command() {
  return make_command<RunText>(
      "run", "Read or save any activation",
      R"(run "The bank of the river" --keep "blocks.*.hook_resid_post" -o run.safetensors)");
}

}  // namespace clearhead::cli
