// A Model's description. Each of its analyses is defined in the engine, beside its parts.
#include <algorithm>

#include "api/load.h"
#include "base/error.h"
#include "base/string_util.h"
#include "inspect/named_weights.h"
#include "loaded/loaded_model.h"

namespace clearhead {

Model Model::with_heartbeat(std::function<void()> heartbeat) const {
  if (!heartbeat) return *this;
  auto copy = std::make_shared<Impl>(*impl_);
  copy->transformer = impl_->transformer.with_heartbeat(heartbeat);
  copy->heartbeat = [earlier = impl_->heartbeat, added = std::move(heartbeat)] {
    if (earlier) earlier();
    added();
  };
  return Model(std::move(copy));
}

Model stopping_before_layers(const Model& model, std::function<void()> stop) {
  auto copy = std::make_shared<Model::Impl>(Model::Impl{loaded(model)});
  copy->transformer = copy->transformer.with_heartbeat(std::move(stop));
  return Model(std::move(copy));
}

const Origin& Model::origin() const { return impl_->info.origin; }
const Config& Model::config() const { return impl_->info.config; }
const Runtime& Model::runtime() const { return impl_->runtime; }

std::vector<std::string> Model::hook_names() const {
  const std::vector<HookPoint> points = hook_points(impl_->transformer.spec());
  std::vector<std::string> names(points.size());
  std::ranges::transform(points, names.begin(), &HookPoint::name);
  return names;
}

std::vector<std::string> Model::weight_names() const {
  std::vector<std::string> names;
  for (const NamedWeight& weight : name_weights(impl_->transformer)) names.push_back(weight.name);
  return names;
}

Array Model::weight(const std::string& name) const {
  for (const NamedWeight& weight : name_weights(impl_->transformer)) {
    // TransformerLens's shorthands, such as W_E, leave out the module.
    const bool outside_blocks = std::ranges::count(weight.name, '.') == 1 && name.find('_') == 1;
    if (weight.name == name || (outside_blocks && weight.name.ends_with("." + name)))
      return weight.copy();
  }
  fail(ErrorKind::invalid_argument, "there is no weight {}; the nearest is {}", quote(name),
       quote(nearest(name, weight_names())));
}

bool Model::has_tokenizer() const { return impl_->tokenizer.get() != nullptr; }

Tokenizer Model::tokenizer() const { return Tokenizer({impl_, &impl_->tokenizer.require()}); }

std::vector<int> Model::tokenize(std::string_view text) const {
  return tokenizer().tokenize(text, {.heartbeat = impl_->heartbeat});
}

std::string Model::detokenize(const std::vector<int>& ids) const {
  return tokenizer().detokenize(ids);
}

}  // namespace clearhead
