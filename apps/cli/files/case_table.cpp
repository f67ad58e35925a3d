#include "cli/files/case_table.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/records.h"

namespace clearhead::cli {

CaseTable::CaseTable(const std::string& path, const TextOptions& options)
    : name_(path == "-" ? "standard input" : path) {
  const std::vector<Column> wanted = {
      {"clean"}, {"corrupt", false}, {"answer", false}, {"foil", false}, {"subject", false}};
  const auto records = open_records(path, options, wanted);
  for (Record record; records->read(record);) {
    if (is_blank(record.fields)) continue;
    lines_.push_back(record.line);
    for (size_t i = 0; i < wanted.size(); ++i) columns_[wanted[i].name].push_back(record.fields[i]);
  }
  if (lines_.empty()) fail(ErrorKind::invalid_argument, "{} holds no cases", name_);
  for (const std::string& column : records->names()) {
    const std::string key = ascii_lower(trim(column));
    if (key.empty() || (columns_.contains(key) && (key != "foil" || has(key)))) continue;
    others_ += (others_.empty() ? "" : ", ") + quote(column);
  }
}

std::string CaseTable::place(size_t index) const {
  return fmt::format("{}, line {}", name_, lines_.at(index));
}

bool CaseTable::has(const std::string& column, const std::string& except) const {
  return std::ranges::any_of(columns_.at(column), [&](const std::string& cell) {
    return !cell.empty() && cell != except;
  });
}

const std::vector<std::string>& CaseTable::cells(const std::string& column) const {
  const std::vector<std::string>& all = columns_.at(column);
  if (!has(column) && column != "clean") {
    fail(ErrorKind::bad_file, "{0} has no column \"{1}\" with values; add one, or give --{1}{2}",
         name_, column, others_.empty() ? "" : "; it has " + others_);
  }
  if (const auto empty = std::ranges::find(all, std::string()); empty != all.end()) {
    fail(ErrorKind::bad_file, "{}: the {} cell is empty, but every case needs one",
         place(empty - all.begin()), quote(column));
  }
  return all;
}

}  // namespace clearhead::cli
