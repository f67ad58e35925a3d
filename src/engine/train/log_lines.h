// The two kinds of line in a run's log.
#pragma once

#include <string>

#include "clearhead/training.hpp"
#include "formats/json.h"

namespace clearhead {

std::string step_json(const TrainStep& step);
std::string evaluation_json(const Evaluation& evaluation);
Evaluation read_evaluation(const Json& json);

}  // namespace clearhead
