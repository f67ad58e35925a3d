// The list of commands, by task as in --help. commands/NAME.cpp defines NAME_command().
#pragma once

#include "cli/flags.h"

#define CLEARHEAD_COMMANDS(TASK, X) \
  TASK("See inside a model")        \
  X(attend)                         \
  X(view)                           \
  X(run)                            \
  X(patch)                          \
  X(circuit)                        \
  X(features)                       \
  X(lens)                           \
  X(heads)                          \
  X(attribute)                      \
  X(blend)                          \
  X(tokenize)                       \
  TASK("Write and score text")      \
  X(generate)                       \
  X(chat)                           \
  X(predict)                        \
  X(score)                          \
  TASK("Embed, search and label")   \
  X(embed)                          \
  X(compare)                        \
  X(classify)                       \
  X(tag)                            \
  X(answer)                         \
  TASK("Train, serve and time")     \
  X(train)                          \
  X(serve)                          \
  X(bench)                          \
  TASK("Manage models")             \
  X(info)                           \
  X(pull)                           \
  X(list)                           \
  X(remove)                         \
  TASK("Get help")                  \
  X(help)                           \
  X(completion)

namespace clearhead::cli {

#define CLEARHEAD_DECLARE(name) Command name##_command();
#define CLEARHEAD_SKIP(task)
CLEARHEAD_COMMANDS(CLEARHEAD_SKIP, CLEARHEAD_DECLARE)
#undef CLEARHEAD_SKIP
#undef CLEARHEAD_DECLARE

std::vector<Command> all_commands();

}  // namespace clearhead::cli
