#pragma once

#include <memory>
#include <span>
#include <vector>

#include "clearhead/hooks.hpp"
#include "model/transformer.h"
#include "probes/region.h"

namespace clearhead {

/// An edit's numbers. They go to a backend's memory once, however many probes share them.
class EditValue {
 public:
  explicit EditValue(Array array) : array_(std::move(array)) {}

  [[nodiscard]] const Array& array() const { return array_; }
  float* on(const Backend& backend);

 private:
  Array array_;
  Buffer uploaded_;
};

/// Carries out an edit on a region, whatever the edit's own hook says. Throws if its value does
/// not fit.
std::unique_ptr<Probe> make_edit(Region region, const Edit& edit);
std::unique_ptr<Probe> make_edit(Region region, EditKind kind, std::shared_ptr<EditValue> value);

/// Whether it would mean something else if the text's start were cut off.
bool depends_on_position(const Edit& edit);

/// One sequence's probes, in the order in which they are served.
class Probes {
 public:
  void add(Probe& probe) { all_.push_back(&probe); }
  void add_edits(const Transformer& model, const Edits& edits, Extent extent);
  /// The hook points that its splices add.
  [[nodiscard]] std::span<const HookPoint> features() const { return features_; }

  operator std::span<Probe* const>() const { return all_; }
  [[nodiscard]] const std::vector<Probe*>& all() const { return all_; }

 private:
  std::vector<std::unique_ptr<Probe>> owned_;
  std::vector<Probe*> all_;
  std::vector<HookPoint> features_;
};

}  // namespace clearhead
