#pragma once

#include <memory>

#include "probes/region.h"

namespace clearhead {

/// The edit that project_out makes. Throws if the directions do not fit.
std::unique_ptr<Probe> make_projection(Region region, const Array& directions);

}  // namespace clearhead
