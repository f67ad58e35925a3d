// Sparse autoencoders and transcoders, which rewrite an activation as a few of many features.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "clearhead/array.hpp"
#include "clearhead/options.hpp"

namespace clearhead {

struct SaeConfig {
  std::string name;          ///< Where it was loaded from.
  std::string architecture;  ///< Such as "standard", "topk", "jumprelu" or "gated".
  std::string model;         ///< That it was trained on. Empty if its files do not say.
  std::string hook;          ///< What it reads,
  std::string output_hook;   ///< and what it replaces. They differ for a transcoder.
  int width = 0;             ///< Of what it reads.
  int features = 0;
  bool centre = false;  ///< Whether it was trained on vectors without their means.
  bool bos = false;     ///< Whether it was trained on texts that start with the BOS token.
  int context = 0;      ///< The length of those texts. 0 if its files do not say.
};

/// Cheap to copy, and safe to share between threads and models.
class Sae {
 public:
  [[nodiscard]] const SaeConfig& config() const;
  /// The name of the hook point that holds its features, while it is spliced in.
  [[nodiscard]] std::string features() const { return config().hook + ".hook_sae_acts_post"; }
  /// A copy of "W_enc", [width, feature]; "W_dec", [feature, width]; "b_enc" or "b_dec".
  [[nodiscard]] Array weight(const std::string& name) const;

  struct Impl;
  explicit Sae(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

 private:
  std::shared_ptr<const Impl> impl_;
};

struct SaeOptions {
  std::string hook = {};            ///< What it reads, if neither its files nor its path say.
  std::optional<bool> centre = {};  ///< In place of what its files say.
  LoadOptions load = {};            ///< Only `offline` and the callbacks matter.
};

/// Reads SAELens's, sparsify's or Gemma Scope's files. `name` is a folder or a name on the Hub, and
/// `subfolder` chooses among the autoencoders there.
Sae load_sae(const std::string& name, const std::string& subfolder = {},
             const SaeOptions& options = {});

}  // namespace clearhead
