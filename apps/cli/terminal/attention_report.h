#pragma once

#include <string>

#include "clearhead/attention.hpp"

namespace clearhead::cli {

struct ReportOptions {
  std::string model;
  std::string to;
  int top = 0;  ///< How many heads to list.
};

/// Explains an Attention in heat maps, bars and a few sentences.
void print_attention(const Attention& attention, const ReportOptions& options);

}  // namespace clearhead::cli
