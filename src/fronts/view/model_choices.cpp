#include "view/model_choices.h"

#include <algorithm>

#include "clearhead/cache.hpp"
#include "clearhead/error.hpp"
#include "view/view_request.h"

namespace clearhead::viewer {
namespace {

/// Beside the first. Two let a reader compare models in two tabs.
constexpr size_t kLoadedAtOnce = 2;

}  // namespace

ModelChoices::ModelChoices(std::shared_ptr<const Viewer> first,
                           const std::optional<Info>& first_info,
                           const std::vector<std::string>& named, LoadOptions options)
    : first_(std::move(first)), options_(std::move(options)) {
  options_.offline = true;
  options_.bos = false;   // Not every model has such a token.
  options_.adapter = "";  // It is for the first model alone.
  if (first_info) {
    add("", *first_info);
  } else {
    choices_.push_back({"", "no model", ""});
  }
  LoadOptions quiet = options_;
  quiet.on_warning = [](const std::string& /*message*/) {};
  for (const std::string& name : named) add(name, info(name, quiet));
  for (const CachedModel& cached : list_models()) {
    try {
      // The cache also holds other programs' models, and configs without their weights.
      const Info found = info(cached.model, quiet);
      if (cached.bytes >= found.config.parameters) add(cached.model, found);
    } catch (const Error&) {
      continue;
    }
  }
}

void ModelChoices::add(const std::string& source, const Info& info) {
  std::string name = shareable_name(info.origin);
  if (std::ranges::count(choices_, name, &Choice::name) > 0) {
    if (!info.origin.revision.empty() && source == name) return;
    name = fmt::format("{} ({})", name, choices_.size() + 1);  // Two folders, or two revisions.
  }
  choices_.push_back({source, name, info.config.kind});
}

void ModelChoices::describe(Answer& out) const {
  out.objects(choices_, [&](const Choice& choice) {
    out.field("id", choice.id());
    out.field("name", choice.name);
    out.field("kind", choice.kind);
  });
}

std::optional<size_t> ModelChoices::find(const std::string& id) const {
  const auto found = id.empty() ? choices_.begin() : std::ranges::find(choices_, id, &Choice::id);
  return found == choices_.end() ? std::nullopt : std::optional(found - choices_.begin());
}

std::shared_ptr<const Viewer> ModelChoices::if_loaded(size_t index) const {
  if (index == 0) return first_;
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(loaded_, index, &decltype(loaded_)::value_type::first);
  if (found == loaded_.end()) return nullptr;
  loaded_.splice(loaded_.begin(), loaded_, found);
  return found->second;
}

std::shared_ptr<const Viewer> ModelChoices::viewer(size_t index) const {
  if (auto ready = if_loaded(index)) return ready;
  const std::scoped_lock loading(loading_mutex_);
  if (auto ready = if_loaded(index)) return ready;
  if (const std::scoped_lock lock(mutex_); loaded_.size() == kLoadedAtOnce) loaded_.pop_back();
  auto opened = std::make_shared<const Viewer>(load(choices_.at(index).source, options_),
                                               std::nullopt, ViewOptions());
  (void)opened->about();  // It settles the opening state, before threads share it.
  const std::scoped_lock lock(mutex_);
  return loaded_.emplace_front(index, std::move(opened)).second;
}

}  // namespace clearhead::viewer
