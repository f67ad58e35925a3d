// Whether a user's output may be written, and how several files are replaced together.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/file.h"

namespace clearhead {

/// Files that were read, known by device and inode, so that no other name hides one.
class InputFiles {
 public:
  void add(const std::string& name, int descriptor);
  /// Throws if `output` is one of them.
  void protect(const std::string& output) const;

 private:
  std::map<std::pair<uint64_t, uint64_t>, std::string> names_;
};

/// While it exists, every file that this thread opens for reading is noted in it, and in the logs
/// that were made before it.
class InputLog {
 public:
  enum class Outer { included, hidden };  ///< Whether those earlier logs still count.

  explicit InputLog(Outer outer = Outer::included);
  InputLog(const InputLog&) = delete;
  InputLog& operator=(const InputLog&) = delete;
  ~InputLog();

  [[nodiscard]] const InputFiles& files() const { return files_; }
  static void note(const std::string& name, int descriptor);
  /// Throws if `output` is in one of this thread's logs.
  static void protect(const std::string& output);

 private:
  InputFiles files_;
  InputLog* previous_;
  InputLog* outer_;
};

/// The right to write an output, for as long as it exists. It is refused if the output is one of
/// the inputs, or if another process is writing it. It clears away drafts that a killed one left.
class OutputClaim {
 public:
  /// `beside` are other files that are written with it.
  explicit OutputClaim(const std::string& path, const std::vector<std::string>& beside = {});
  OutputClaim(const OutputClaim&) = delete;
  OutputClaim& operator=(const OutputClaim&) = delete;
  ~OutputClaim();

  /// Call it before the output is put in place, if more inputs have been read since.
  void protect_inputs() const;
  /// Whether a file of that name is a lock or a draft, and so holds nothing that could be lost.
  static bool is_scratch(const std::string& name);

 private:
  std::vector<std::string> paths_;
  std::string lock_path_;
  std::optional<File> lock_;
};

/// Replaces several files together. The new ones are written to a hidden folder, and then a mark
/// says that all are there. A process that dies before the mark changes nothing; after it, `finish`
/// completes the work. In between, the first file is missing. The caller must hold a claim on the
/// files.
class Replacement {
 public:
  /// The files' own names must differ. The hidden folder lies beside the first.
  explicit Replacement(std::vector<std::string> paths);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  /// Where to write the new version of one of the paths.
  [[nodiscard]] std::string draft(const std::string& path) const;
  /// A path with no draft is removed.
  void commit();

  /// Completes a replacement whose process died after its mark, or else clears away its drafts.
  static void finish(const std::vector<std::string>& paths);
  /// For readers, who hold no claim: makes sure that old and new files are not mixed.
  static void recover(const std::vector<std::string>& paths);

 private:
  std::vector<std::string> paths_;
};

}  // namespace clearhead
