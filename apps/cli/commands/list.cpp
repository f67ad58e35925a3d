// `list` and `remove`: the models in the cache.
#include <iostream>

#include "base/error.h"
#include "base/string_util.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

std::string size_of(const CachedModel& model) {
  return format_bytes(static_cast<double>(model.bytes));
}

struct List {
  bool json = false;

  void declare(Flags& flags) { flags.add("--json", json, "Print the result as JSON"); }

  void run() const {
    const std::vector<CachedModel> models = list_models();
    if (json) {
      JsonWriter writer(print);
      writer.key("models");
      ResultWriter(writer).value(models);
      return writer.finish();
    }
    if (models.empty()) return note("the cache has no models; pull downloads one");
    Table table("lrr");
    table.header({"model", "size", "revisions"});
    for (const CachedModel& model : models)
      table.row({printable(model.model), size_of(model), std::to_string(model.revisions.size())});
    table.print();
  }
};

struct Remove {
  std::optional<std::string> name;
  bool yes = false;
  bool json = false;

  void declare(Flags& flags) {
    flags.add("name", "", name, "The model, as list shows it");
    flags.add("-y,--yes", yes, "Do not ask first");
    flags.add("--json", json, "Print the result as JSON");
  }

  static void ask(const CachedModel& model) {
    note(fmt::format("remove {} ({}) from the cache, which Python's libraries share? [y/N]",
                     model.model, size_of(model)));
    std::string line;
    if (!std::getline(std::cin, line))
      fail(ErrorKind::invalid_argument, "nothing was removed, as no answer came; add --yes");
    const std::string answer = ascii_lower(trim(line));
    if (answer != "y" && answer != "yes") fail(ErrorKind::invalid_argument, "nothing was removed");
  }

  void run() const {
    if (!name) throw UsageError("name the model to remove");
    const CachedModel model = yes ? remove_model(*name) : remove_model(*name, ask);
    if (json) return print(to_json(model));
    print_line("removed {} ({})", model.model, size_of(model));
  }
};

}  // namespace

Command list_command() {
  return make_command<List>("list", "List the downloaded models, with their sizes", "list");
}

Command remove_command() {
  return make_command<Remove>("remove", "Delete a downloaded model, after asking",
                              "remove distilbert/distilgpt2");
}

}  // namespace clearhead::cli
