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
/// One head's weights from one occurrence of the chosen word, under a title that names `link`.
void print_link(const Attention& one_head, size_t occurrence, const HeadLink& link,
                const ReportOptions& options);

}  // namespace clearhead::cli
