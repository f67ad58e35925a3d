#pragma once

#include <memory>

#include "ops/backend.h"

namespace clearhead {

/// Every operation as the textbook writes it: slow, in double precision, and the standard that
/// the tuned kernels are tested against.
std::unique_ptr<Backend> make_reference_backend();

const Backward& reference_backward();

/// The definition of each activation function.
double activate(Activation activation, double x);

}  // namespace clearhead
