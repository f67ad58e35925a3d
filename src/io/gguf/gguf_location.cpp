#include "gguf/gguf_location.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/file.h"

namespace clearhead {
namespace {

/// NAME-00002-of-00005.gguf is one of five files, and NAME.gguf the only one.
struct SplitName {
  explicit SplitName(const std::string& file) : stem(file.substr(0, file.rfind('.'))) {
    constexpr size_t kSuffix = std::string_view("-00002-of-00005").size();
    if (!matches_glob("-*-of-*", stem.substr(stem.size() - std::min(stem.size(), kSuffix)))) return;
    const long long count =
        parse_integer(stem.substr(stem.size() - std::min<size_t>(stem.size(), 5))).value_or(0);
    if (count < 1 || stem.size() < kSuffix) return;
    files = static_cast<int>(count);
    stem.resize(stem.size() - kSuffix);
  }

  std::string stem;
  int files = 0;  ///< 0 if the name has no such suffix.
};

/// The one model whose name ends in `tag`, such as Q4_K_M. A whole file comes before a split one.
std::string choose_file(Repository& repository, const std::string& tag) {
  std::map<std::string, std::string> matches;  // By stem.
  std::vector<std::string> all;
  for (const std::string& file : repository.file_names()) {
    const SplitName name(file);
    const std::string stem = ascii_lower(std::filesystem::path(name.stem).filename().string());
    if (!ascii_lower(file).ends_with(".gguf") || stem.find("mmproj") != std::string::npos) continue;
    if (std::ranges::count(all, file) == 0) all.push_back(file);
    const auto ends_with_tag = [&](const char* mark) {
      return ("." + stem).ends_with(mark + ascii_lower(tag));
    };
    if (!ends_with_tag(".") && !ends_with_tag("-") && !ends_with_tag("_")) continue;
    if (name.files == 0 || !matches.contains(stem)) matches[stem] = file;
  }
  if (matches.size() == 1) return matches.begin()->second;
  if (all.empty() && !repository.is_offline()) {
    fail(ErrorKind::not_found,
         "{} has no GGUF files; name a repository that has, or leave out the colon and use "
         "`dtype=int4`",
         repository.name());
  }
  if (!matches.empty()) all.clear();
  for (const auto& match : matches) all.push_back(match.second);
  constexpr size_t kListed = 30;
  all.resize(std::min(all.size(), kListed));
  for (std::string& file : all) file = quote(file);
  fail(ErrorKind::not_found,
       "{} lists {} GGUF file for {}; give the file's name after the colon{}{}", repository.name(),
       matches.empty() ? "no" : "more than one", quote(tag), all.empty() ? "" : ", out of ",
       join(all, ", "));
}

}  // namespace

GgufLocation::GgufLocation(const std::string& name, const LoadOptions& options)
    : origin_{name}, file_(name) {
  const size_t colon = name.rfind(':');
  if (is_file(name) || colon == std::string::npos) {
    origin_.folder = std::filesystem::absolute(name).parent_path().string();
  } else {
    const std::string tag = name.substr(colon + 1);
    const bool names_file = ascii_lower(tag).ends_with(".gguf");
    Repository& repository =
        repository_.emplace(name.substr(0, colon), options, names_file ? tag : "README.md");
    file_ = names_file ? tag : choose_file(repository, tag);
    origin_ = {repository.name() + ":" + tag, repository.commit(), repository.folder()};
  }
  files_ = std::max(SplitName(file_).files, 1);
}

std::string GgufLocation::path(int index) {
  const SplitName name(file_);
  const std::string file =
      name.files == 0 ? file_ : fmt::format("{}-{:05}-of-{:05}.gguf", name.stem, index + 1, files_);
  return repository_ ? repository_->require(file) : file;
}

void GgufLocation::remember() {
  if (repository_) repository_->remember();
}

}  // namespace clearhead
