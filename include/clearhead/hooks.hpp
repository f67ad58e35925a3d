// Naming a run's intermediate values, to read or to change them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "clearhead/array.hpp"
#include "clearhead/sae.hpp"

namespace clearhead {

/// Positions as in a Python slice. A negative end counts from the prompt's end.
struct PositionRange {
  std::optional<int> start = {};
  std::optional<int> stop = {};
  int step = 1;
  bool generated = false;  ///< Only those after the prompt.
};

/// A part of a hook point's value. Empty means all.
struct Where {
  std::vector<int> heads = {};
  std::vector<int> positions =
      {};  ///< In a pattern, the queries. Negative counts from the prompt's end.
  std::vector<int> indices = {};  ///< Along the last axis: neurons, features or dimensions.
  std::optional<PositionRange> range = {};  ///< In place of `positions`.
};

/// Hook points: a name, or a pattern such as "blocks.*.attn.hook_pattern".
struct Hook {
  Hook(std::string name, Where where = {}) : name(std::move(name)), where(std::move(where)) {}
  Hook(const char* name) : name(name) {}

  std::string name;
  Where where;
};

/// A part of a hook point. What is kept of it has all its axes, each cut down to what is chosen.
inline Hook at(std::string name, Where where) { return {std::move(name), std::move(where)}; }

/// What a callback is looking at.
struct HookInfo {
  std::string name;
  int layer = -1;              ///< −1 outside the blocks.
  std::vector<int> heads;      ///< Along the array's head axis, if it has one.
  std::vector<int> positions;  ///< Along its position axis. Generation brings a few at a time.
};

/// A change to a hook point. Make one with the functions below. Edits run in order, and what is
/// kept shows their result.
struct Edit {
  enum class Kind { replace, add, scale, apply, project_out, splice };
  using Callback = std::function<void(Array& values, const HookInfo& info)>;

  Hook hook;
  Kind kind = Kind::replace;
  /// Broadcasts to the chosen part. An axis with one chosen entry may be left out. If none is, an
  /// axis may also be as long as the whole hook point's, and the chosen entries are picked from it.
  Array value = {};
  Callback callback = {};
  std::optional<Sae> sae = {};
  bool error_term = false;
};
using Edits = std::vector<Edit>;

Edit zero(std::string hook, Where where = {});
Edit replace(std::string hook, Array value, Where where = {});
Edit add(std::string hook, Array value, Where where = {});
Edit scale(std::string hook, Array value, Where where = {});
/// `callback` changes the array in place. It runs on the caller's thread, and may throw.
Edit apply(std::string hook, Edit::Callback callback, Where where = {});
/// Removes each vector's part along a direction, [width], or in the span of several, [n, width].
Edit project_out(std::string hook, Array directions, Where where = {});
/// Replaces an activation by the autoencoder's reconstruction of it, which makes `sae.features()` a
/// hook point. With `error_term`, what the reconstruction misses is added back, as a constant.
Edit splice(const Sae& sae, bool error_term = false, Where where = {});

}  // namespace clearhead
