#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/string_util.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/files/texts.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

void print_features(const Features& found, const std::string& model) {
  print_line("{}  {}\n", bold("Each token's largest features"),
             dim(printable(found.hook + ", " + model)));
  const size_t most = std::ranges::max(found.top, {}, &std::vector<Feature>::size).size();
  Table table("rl" + std::string(most, 'r'));
  for (size_t i = 0; i < found.tokens.size(); ++i) {
    std::vector<std::string> cells = {std::to_string(i), clip(quoted_token(found.tokens[i]), 16)};
    for (const Feature& feature : found.top[i])
      cells.push_back(fmt::format("{}: {:5.1f}", feature.index, feature.value));
    cells.resize(2 + most);
    table.row(cells);
  }
  table.print();
  if (std::isnan(found.explained_variance)) return;
  const std::string loss =
      found.loss && found.spliced_loss
          ? fmt::format(" Splicing it in takes the loss from {:.3f} to {:.3f}.", *found.loss,
                        *found.spliced_loss)
          : "";
  print_line("\n{}", wrap(fmt::format("After the first token, {:.1f} features are active on "
                                      "average, and the reconstruction explains "
                                      "{:.1f}% of the variance.{}",
                                      found.active, 100 * found.explained_variance, loss)));
}

/// The peak stands in brackets, with as much on each side as fits.
std::string show_example(const TopExample& example, int width) {
  std::string before;
  std::string after;
  for (int i = example.peak - 1;
       i >= 0 && text_width(printable(example.tokens[i]) + before) < 2 * width / 3; --i)
    before.insert(0, printable(example.tokens[i]));
  for (size_t i = example.peak + 1; i < example.tokens.size(); ++i)
    after += printable(example.tokens[i]);
  const std::string start = before + bold("[" + printable(example.tokens[example.peak]) + "]");
  return start + clip(after, std::max(width - text_width(start), 1));
}

void print_examples(const TopExamples& found, const char* noun) {
  for (const IndexExamples& each : found.indices) {
    print_line("{}{}  {}", &each == found.indices.data() ? "" : "\n",
               bold(fmt::format("{} {}", noun, each.index)),
               dim(fmt::format("{}; above 0 at {:.2g}% of {} tokens", found.hook,
                               100 * each.frequency, found.tokens)));
    if (each.examples.empty()) continue;
    Table table("rrl");
    table.header({"value", "row", ""});
    for (const TopExample& example : each.examples)
      table.row({fmt::format("{:.2f}", example.value), std::to_string(example.text),
                 show_example(example, terminal_width() - 18)});
    table.print();
  }
}

struct ListFeatures {
  TextsFlags input;
  std::optional<std::string> sae_name;
  std::string subfolder;
  std::vector<std::string> neurons;
  std::optional<int> top;
  SaeOptions sae_options;
  FeaturesOptions options;
  ExamplesOptions search;
  ModelFlags model;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.group("Autoencoder");
    flags.add("--sae", "NAME|FOLDER", sae_name,
              "SAELens's, sparsify's or Gemma Scope's files, on the Hub or on disk");
    flags.add("--subfolder", "PATH", subfolder,
              "Which of those there, such as blocks.8.hook_resid_pre");
    flags.add_table(sae_options);
    flags.group("Options");
    flags.add("--top", "K", top, "Features for each token (default 5), or examples (default 10)");
    flags.add_table(options);
    flags.add("--feature", "N", search.indices,
              "Search the texts for the top examples of these features");
    flags.add("--neuron", "L.N", neurons, "Or of neuron N in layer L's MLP; may be repeated");
    flags.add_table(search);
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  void choose_neurons() {
    for (const std::string& neuron : neurons) {
      const std::vector<std::string_view> parts = split(neuron, '.');
      const auto number = [&](size_t i) {
        return parts.size() == 2 ? parse_integer(parts[i]).value_or(-1) : -1;
      };
      if (std::min(number(0), number(1)) < 0 || number(1) > INT32_MAX)
        throw UsageError("--neuron takes LAYER.NEURON, as in 5.131, not " + quote(neuron));
      const std::string hook = fmt::format("blocks.{}.mlp.hook_post", number(0));
      if (!search.hook.empty() && search.hook != hook)
        throw UsageError("the neurons must be in one layer");
      search.hook = hook;
      search.indices.push_back(static_cast<int>(number(1)));
    }
  }

  void run() {
    require_at_least("--top", top, 1);
    if (sae_name.has_value() == !neurons.empty() || (!sae_name && !search.indices.empty()))
      throw UsageError("give --sae for features, or else --neuron");
    choose_neurons();
    input.check();
    const Chunk texts = search.indices.empty() ? input.read_all() : Chunk();
    if (search.indices.empty() && texts.inputs.size() != 1)
      throw UsageError("give one text; to search many for examples, add --feature or --neuron");
    if (sae_name) {
      ModelFlags source = model;
      source.name = *sae_name;
      search.sae = source.open([&](const std::string& name, const LoadOptions& load) {
        sae_options.load = load;
        return load_sae(name, subfolder, sae_options);
      });
      model.options.bos = model.options.bos || search.sae->config().bos;
    }
    const Model loaded = model.load();
    options.edits = search.edits = model.edits(loaded);
    if (!search.indices.empty()) return search_corpus(loaded);
    options.top = top.value_or(options.top);
    const Features found = loaded.features(texts.inputs[0], search.sae.value(), options);
    warn_if_cut(found.dropped);
    model.json ? model.print_json(loaded.origin(), found)
               : print_features(found, loaded.origin().model);
  }

  void search_corpus(const Model& loaded) {
    search.top = top.value_or(search.top);
    ProgressBar progress("texts");
    search.on_progress = progress.callback();
    const TextSource corpus = [&](const std::function<void(const Input&)>& take) {
      input.stream([&](const Chunk& chunk) { std::ranges::for_each(chunk.inputs, take); });
    };
    const TopExamples found = loaded.top_examples(corpus, search);
    progress.erase();
    model.json ? model.print_json(loaded.origin(), found)
               : print_examples(found, sae_name ? "Feature" : "Neuron");
  }
};

}  // namespace

Command features_command() {
  return make_command<ListFeatures>(
      "features", "List a sparse autoencoder's features, or search texts for one or for a neuron",
      R"(features "The Eiffel Tower is in Paris" \
    --sae jbloom/GPT2-Small-SAEs-Reformatted --subfolder blocks.8.hook_resid_pre)");
}

}  // namespace clearhead::cli
