#include "cli/files/page_flags.h"

#include "base/error.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {

void PageFlags::declare(Flags& flags, const std::string& help, bool with_limit) {
  flags.add("--html", "FILE", path_, help);
  if (!with_limit) return;
  flags.add("--max-mb", "N", max_mb_,
            fmt::format("The page's size limit in MB (default {})", ViewOptions().max_mb));
}

void PageFlags::prepare(ViewOptions& options) {
  if (max_mb_ && !path_) throw UsageError("--max-mb goes with --html");
  if (max_mb_ && !(*max_mb_ > 0)) throw UsageError("--max-mb must be more than 0");
  options.max_mb = max_mb_.value_or(options.max_mb);
  prepare();
}

void PageFlags::prepare() {
  if (path_ && path_->empty()) throw UsageError("--html takes a file's name");
  if (!path_) return;
  require_plain_file(*path_);
  claim_.emplace(*path_);
  file_.emplace(*path_);
}

void PageFlags::save(const std::string& page) {
  if (!file_ || !path_ || !claim_) return;
  claim_->protect_inputs();
  file_->write(page);
  file_->commit();
  note(fmt::format("wrote {} ({})", *path_, format_bytes(static_cast<double>(page.size()))));
}

}  // namespace clearhead::cli
