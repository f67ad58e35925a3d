#include "formats/records.h"

#include <utility>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/csv_header.h"
#include "formats/csv_records.h"
#include "formats/json_records.h"

namespace clearhead {
namespace {

class LineRecords final : public RecordReader {
 public:
  explicit LineRecords(TextReader text) : text_(std::move(text)) {}

  bool read(Record& record) override {
    record.fields.resize(1);
    if (!text_.read_line(record.fields[0])) return false;
    record.line = text_.line_number();
    return true;
  }

 private:
  TextReader text_;
};

bool named_json(const TextReader& text) {
  return has_extension(text.path(), {".jsonl", ".ndjson", ".json"});
}

bool named_csv(const TextReader& text) { return has_extension(text.path(), {".csv", ".tsv"}); }

std::string_view first_line(TextReader& text) {
  const std::string_view start = trim(text.peek());
  return start.substr(0, start.find('\n'));
}

/// By its name, or failing that, by starting with {" or [{".
bool is_json(TextReader& text) {
  if (named_json(text) || named_csv(text)) return named_json(text);
  std::string_view start = trim(text.peek());
  if (start.starts_with('[')) start = trim(start.substr(1));
  return start.starts_with('{') && trim(start.substr(1)).starts_with('"');
}

std::unique_ptr<RecordReader> open_table(TextReader text, const std::vector<Column>& columns) {
  if (is_json(text)) return json_records(std::move(text), columns);
  return csv_records(CsvReader(std::move(text)), columns);
}

TextReader open_table_text(const std::string& path, const TextOptions& options) {
  TextReader text(path, options);
  text.skip_byte_order_mark();  // `raw` keeps it, but it is in no cell.
  return text;
}

}  // namespace

TextReader open_plain_text(const std::string& path, const TextOptions& options) {
  TextReader text(path, options);
  const std::string_view start = first_line(text);  // First, as a binary file may have any name.
  if (!named_json(text) && !named_csv(text)) return text;
  fail(ErrorKind::invalid_argument,
       "{} is a table; name its texts with `column`, or pipe it to `file=-` to read it as it is; "
       "its first line is {}",
       path, quote(start));
}

std::unique_ptr<RecordReader> open_records(const std::string& path, const TextOptions& options,
                                           const std::vector<Column>& columns) {
  if (columns.empty()) return std::make_unique<LineRecords>(open_plain_text(path, options));
  return open_table(open_table_text(path, options), columns);
}

std::unique_ptr<RecordReader> open_pairs(const std::string& path, const TextOptions& options,
                                         const std::optional<std::string>& source,
                                         const std::optional<std::string>& target) {
  const std::vector<Column> columns = {{source.value_or("source")}, {target.value_or("target")}};
  TextReader text = open_table_text(path, options);
  // A source may itself be JSON, and then a tab follows it.
  const bool holds_json = is_json(text) && first_line(text).find('\t') == std::string_view::npos;
  if (source || target || named_json(text) || holds_json || has_extension(path, {".csv"}))
    return open_table(std::move(text), columns);
  CsvReader csv(std::move(text));
  const std::optional<Header> header = find_header(csv, columns[0].name);
  if (header && has_column(header->row.cells, columns[1].name))
    return csv_records(std::move(csv), columns);
  return bare_pairs(std::move(csv));
}

CsvReader open_grid(const std::string& path, const TextOptions& options) {
  TextReader text = open_table_text(path, options);
  if (is_json(text)) fail(ErrorKind::bad_file, "{} is JSON; save this table as CSV", text.path());
  return CsvReader(std::move(text));
}

}  // namespace clearhead
