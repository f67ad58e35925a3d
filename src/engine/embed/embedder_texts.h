#pragma once

#include <string>
#include <vector>

#include "loaded/loaded_model.h"

namespace clearhead {

/// Inputs with their prompt put first, cut as the checkpoint's recipe says.
struct EmbedderTexts {
  EmbedderTexts(const LoadedModel& impl, const std::vector<Input>& inputs,
                const EmbedOptions& options, int most_tokens = Json::kIntMax);

  std::string lead;
  int lead_tokens = 0;
  std::vector<Prompt> prompts;
  std::vector<Probes> probes;
  std::vector<Sequence> batch;
  int limit = 0;
  int cut = 0;
};

}  // namespace clearhead
