#include "train/process_group.h"

#include "base/string_util.h"
#include "base/system.h"

namespace clearhead {

int launched_copies() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const auto count = parse_integer(environment(name).value_or("")))
      return static_cast<int>(*count);
  }
  return 1;
}

}  // namespace clearhead
