#pragma once

#include "cli/flags.h"

namespace clearhead::cli {

Command attend_command();
Command view_command();
Command generate_command();
Command predict_command();
Command score_command();
Command chat_command();
Command embed_command();
Command compare_command();
Command classify_command();
Command run_command();
Command patch_command();
Command lens_command();
Command heads_command();
Command attribute_command();
Command train_command();
Command serve_command();
Command blend_command();
Command tokenize_command();
Command info_command();
Command pull_command();
Command bench_command();

}  // namespace clearhead::cli
