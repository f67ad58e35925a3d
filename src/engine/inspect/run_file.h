// Saved runs: safetensors files whose metadata holds the tokens, the model and a format version.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "clearhead/model.hpp"
#include "formats/safetensors_writer.h"
#include "probes/capture.h"

namespace clearhead {

/// Every shape is known before the model runs, so values go straight to their place in the file.
class RunFile {
 public:
  using Shapes = std::map<std::string, std::vector<size_t>>;

  /// `runs` give the metadata, and `shapes[i]` the arrays of `runs[i]`.
  RunFile(const std::string& path, const std::vector<Run>& runs, const std::vector<Shapes>& shapes);

  [[nodiscard]] Sink sink(size_t run, const std::string& name);
  void commit() { file_.commit(); }

 private:
  SafetensorsWriter file_;
  size_t runs_;
  std::vector<float> staged_;
};

}  // namespace clearhead
