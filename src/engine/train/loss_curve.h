#pragma once

#include <string>

namespace clearhead {

/// An SVG picture of the losses in a run's log.
std::string draw_loss_curve(const std::string& log_path, int steps);

}  // namespace clearhead
