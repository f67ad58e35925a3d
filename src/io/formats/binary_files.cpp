#include "formats/binary_files.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view signature;
  std::string_view name;
  std::string_view advice;
  std::string_view extension = {};  // Tells apart the formats that share a container.
  size_t offset = 0;
};

constexpr std::string_view kZip = "PK\x03\x04";
constexpr std::string_view kOldOffice = "\xD0\xCF\x11\xE0";
constexpr std::string_view kSaveAsCsv =
    "save it as CSV (UTF-8), or convert it with `pandas.read_excel(path).to_csv(new_path)`";
constexpr std::string_view kSaveAsText = "save it as plain text (UTF-8)";
constexpr std::string_view kUnpack = "unpack it, and give the file inside";
constexpr std::string_view kGiveText = "give a text file, or a CSV, TSV or JSON table";

// No signature can start a text: "PAR1" and "GGUF" alone could, so the next byte is included.
constexpr auto kFormats = std::to_array<Format>({
    {kZip, "an Excel workbook", kSaveAsCsv, ".xlsx"},
    {kZip, "an Excel workbook", kSaveAsCsv, ".xlsm"},
    {kZip, "an OpenDocument spreadsheet", kSaveAsCsv, ".ods"},
    {kZip, "a Numbers spreadsheet", "export it as CSV", ".numbers"},
    {kZip, "a Word document", kSaveAsText, ".docx"},
    {kZip, "an OpenDocument text", kSaveAsText, ".odt"},
    {kZip, "a ZIP archive, or an Excel workbook", "unpack an archive, or save a workbook as CSV"},
    {kOldOffice, "a Word document", kSaveAsText, ".doc"},
    {kOldOffice, "an Excel workbook", kSaveAsCsv},
    {"PAR1\x15", "a Parquet table",
     "convert it to CSV with `pandas.read_parquet(path).to_csv(new_path)`"},
    {"ARROW1\0"sv, "an Arrow (Feather) table",
     "convert it to CSV with `pandas.read_feather(path).to_csv(new_path)`"},
    {"\xFF\xFF\xFF\xFF", "an Arrow table",
     "convert it to CSV with `datasets.Dataset.from_file(path).to_csv(new_path)`", ".arrow"},
    {"SQLite format 3\0"sv, "an SQLite database", "export a table as CSV"},
    {"\x89HDF", "an HDF5 file", "export its texts as CSV"},
    {"\x80\x04\x95", "a Python pickle", "load it in Python, and save its texts as CSV or JSON"},
    {"\x80\x05\x95", "a Python pickle", "load it in Python, and save its texts as CSV or JSON"},
    {"%PDF-", "a PDF document", "extract its text, as with `pdftotext FILE`"},
    {"1AY&SY", "compressed with bzip2", "unpack it with `bunzip2 FILE`", "", 4},
    {"\xFD\x37zXZ", "compressed with xz", "unpack it with `unxz FILE`"},
    {"\x28\xB5\x2F\xFD", "compressed with Zstandard", "unpack it with `unzstd FILE`"},
    {"7z\xBC\xAF", "a 7-Zip archive", kUnpack},
    {"ustar\0"sv, "a tar archive", kUnpack, "", 257},
    {"ustar  \0"sv, "a tar archive", kUnpack, "", 257},
    {"\x93NUMPY", "a NumPy array", kGiveText},
    {"GGUF\x03", "a GGUF model", kGiveText},
    {"\0\0\0\0{\""sv, "a safetensors file", kGiveText, "", 4},
    {"\x89PNG", "a PNG image", kGiveText},
    {"\xFF\xD8\xFF", "a JPEG image", kGiveText},
});

}  // namespace

void refuse_binary_format(const std::string& path, std::string_view start) {
  const std::string name = ascii_lower(path);
  for (const Format& format : kFormats) {
    if (!start.substr(std::min(format.offset, start.size())).starts_with(format.signature) ||
        !name.ends_with(format.extension))
      continue;
    fail(ErrorKind::unsupported, "{} is {}, which cannot be read as text; {}", path, format.name,
         format.advice);
  }
}

void refuse_binary_data(const std::string& path, std::string_view start) {
  // One random byte in twelve is such a code. White space and escapes do occur in text.
  const auto codes = static_cast<size_t>(
      std::ranges::count_if(start, [](unsigned char c) { return c < '\t' || (c > 13 && c < 26); }));
  if (codes < 4 || codes * 32 < start.size()) return;
  fail(ErrorKind::unsupported, "{} holds binary data, not text; {}", path, kGiveText);
}

}  // namespace clearhead
