// The models in the Hugging Face cache, which Python's libraries share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace clearhead {

struct CachedModel {
  std::string model;
  std::uint64_t bytes = 0;
  std::vector<std::string> revisions = {};  ///< The commits that it has files of.
  std::string folder;
};

/// In order of name.
std::vector<CachedModel> list_models();
/// Deletes every revision of a model from the cache, and never a local folder. `confirm` sees the
/// model first, and may throw to keep it.
CachedModel remove_model(const std::string& name,
                         const std::function<void(const CachedModel&)>& confirm = {});

}  // namespace clearhead
