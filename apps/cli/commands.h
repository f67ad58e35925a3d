// The list of commands, in the order of --help. commands/NAME.cpp defines NAME_command().
#pragma once

#include "cli/flags.h"

#define CLEARHEAD_COMMANDS(X) \
  X(attend)                   \
  X(view)                     \
  X(generate)                 \
  X(chat)                     \
  X(predict)                  \
  X(score)                    \
  X(embed)                    \
  X(compare)                  \
  X(classify)                 \
  X(run)                      \
  X(patch)                    \
  X(lens)                     \
  X(heads)                    \
  X(attribute)                \
  X(train)                    \
  X(serve)                    \
  X(blend)                    \
  X(tokenize)                 \
  X(info)                     \
  X(pull)                     \
  X(list)                     \
  X(remove)                   \
  X(bench)

namespace clearhead::cli {

#define CLEARHEAD_DECLARE(name) Command name##_command();
CLEARHEAD_COMMANDS(CLEARHEAD_DECLARE)
#undef CLEARHEAD_DECLARE

}  // namespace clearhead::cli
