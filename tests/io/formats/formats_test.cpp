#include <cmath>

#include "formats/json.h"
#include "formats/records.h"
#include "formats/safetensors.h"
#include "formats/text_file.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

using namespace std::string_literals;

TensorIndex open_bytes(const std::string& header, const std::string& data) {
  const uint64_t size = header.size();
  const std::string prefix(reinterpret_cast<const char*>(&size), sizeof size);
  return open_safetensors(scratch_file("test.safetensors", prefix + header + data));
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
         offsets + "}";
}

TEST(Safetensors, ReadsEachFloatTypeUnaligned) {
  const TensorIndex tensors = open_bytes(
      "{" + entry("mask", "BOOL", "[]", "[0,1]") + "," + entry("single", "F32", "[1]", "[1,5]") +
          "," + entry("half", "F16", "[4]", "[5,13]") + "," +
          entry("brain", "BF16", "[1]", "[13,15]") + "," +
          entry("none", "I64", "[0,3]", "[15,15]") + R"(,"__metadata__":{"a":"b"}}  )",
      "\x01\0\0\xC0\x3F"s + "\0\xC0\x01\0\xFF\x7B\0\x7C"s + "\x20\xC1");
  EXPECT_EQ(tensors.at("single").read_all(), std::vector<float>{1.5});
  EXPECT_EQ(tensors.at("half").read_all(), (std::vector<float>{-2, 0x1p-24, 65504, INFINITY}));
  EXPECT_EQ(tensors.at("brain").read_all(), std::vector<float>{-10});
  EXPECT_TRUE(fails_with([&] { (void)tensors.at("mask").read_all(); }, "must be F32"));
}

TEST(Safetensors, RefusesWhatIsInconsistent) {
  const auto refused = [](const std::string& entries, size_t bytes, std::string_view words) {
    return fails_with([&] { open_bytes("{" + entries + "}", std::string(bytes, 'x')); }, words);
  };
  const std::string a = entry("a", "F32", "[2]", "[0,8]");
  EXPECT_TRUE(refused(a, 7, "truncated"));
  EXPECT_TRUE(refused(a, 9, "inconsistent"));
  EXPECT_TRUE(refused(a + "," + a, 8, "twice"));
  EXPECT_TRUE(refused(a + "," + entry("b", "F32", "[1]", "[4,8]"), 8, "overlaps"));
  EXPECT_TRUE(refused(a + "," + entry("b", "F32", "[1]", "[9,13]"), 13, "gap"));
  EXPECT_TRUE(refused(entry("a", "F32", "[3]", "[0,8]"), 8, "takes 12 bytes"));
  EXPECT_TRUE(refused(entry("a", "F32", "[-2]", "[0,8]"), 8, "a.shape[0] is -2"));
  EXPECT_TRUE(refused(entry("a", "F32", "[4294967296,4294967296]", "[0,0]"), 0, "that large"));
  EXPECT_TRUE(refused(entry("a", "F33", "[2]", "[0,8]"), 8, "no such type"));
  const auto open_raw = [](std::string_view bytes) {
    open_safetensors(scratch_file("raw", bytes));
  };
  EXPECT_TRUE(fails_with([&] { open_raw("abc"); }, "only 3 bytes"));
  EXPECT_TRUE(
      fails_with([&] { open_raw("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F{}"); }, "claims a header"));
  EXPECT_TRUE(fails_with([&] { open_raw("version https://git-lfs"); }, "Git LFS"));
}

TEST(Json, ErrorsNameTheFileAndKey) {
  const Json json = Json::parse(R"({"a": {"b": [1, "two", 2.5]}})", "f.json");
  const std::vector<Json> items = json["a"]["b"].items();
  EXPECT_TRUE(fails_with([&] { (void)items[1].as_int(); }, R"(f.json: a.b[1] is "two")"));
  EXPECT_TRUE(fails_with([&] { (void)items[2].as_int(); }, "whole number"));
  EXPECT_TRUE(fails_with([&] { (void)json["a"]["c"]["d"].as_bool(); }, "a.c.d is missing"));
  EXPECT_TRUE(fails_with([] { Json::parse("{", "f.json"); }, "not valid JSON"));
  EXPECT_TRUE(fails_with([] { Json::parse(std::string(1'000'000, '['), "f"); }, "nested"));
  EXPECT_EQ(Json::parse('"' + std::string(100, '[') + R"(\"")", "f").as_string().size(), 101);
}

std::string read_bytes(std::string_view bytes, const TextOptions& options = {}) {
  return read_text(scratch_file("text", bytes), options);
}

TEST(TextFile, EveryWayOfSavingReadsTheSame) {
  for (const std::string& bytes :
       {"é\nb\n"s, "\xEF\xBB\xBFé\r\nb\r\n"s, "é\rb\r"s, "\xFF\xFE\xE9\0\r\0\n\0b\0\n\0"s,
        "\xFE\xFF\0\xE9\0\n\0b\0\n"s, "\xE9\0\n\0b\0\n\0"s, "\0\xE9\0\n\0b\0\n"s}) {
    EXPECT_EQ(read_bytes(bytes), "é\nb\n");
  }
  EXPECT_EQ(read_bytes("\xE9\n", {.encoding = "windows-1252"}), "é\n");
  EXPECT_EQ(read_bytes("\xEF\xBB\xBFx\r\n", {.raw = true}), "\xEF\xBB\xBFx\r\n");
  EXPECT_EQ(read_bytes("a\0bc"s), "a\0bc"s);
}

TEST(TextFile, CharactersAndLineEndsMayStraddleReads) {
  for (size_t shift = 0; shift < 5; ++shift) {
    const std::string start(65532 + shift, 'a');
    EXPECT_TRUE(read_bytes(start + "語\r\nz") == start + "語\nz");
  }
}

TEST(TextFile, OtherEncodingsAreNamedByPlace) {
  EXPECT_TRUE(fails_with([] { read_bytes("one\r\ncaf\xE9 au lait"); }, "line 2 (byte 8)"));
  EXPECT_TRUE(fails_with([] { read_bytes("ab\xE6\xAD"); }, "`encoding="));
  EXPECT_TRUE(fails_with([] { read_bytes("a", {.encoding = "klingon"}); }, "unknown encoding"));
}

using Table = std::vector<std::vector<std::string>>;

Table read_table(std::string_view bytes) {
  CsvReader reader = open_grid(scratch_file("table.csv", bytes), {});
  Table rows;
  for (CsvRow row; reader.read_row(row);) rows.push_back(row.cells);
  return rows;
}

TEST(Csv, QuotesAndDelimiters) {
  EXPECT_EQ(read_table("a,b\n\"x,\r\n\"\"y\"\"\",\n\n"),
            (Table{{"a", "b"}, {"x,\n\"y\"", ""}, {""}}));
  EXPECT_EQ(read_table("a;b\n1,5;2,5\n"), (Table{{"a", "b"}, {"1,5", "2,5"}}));
  EXPECT_EQ(read_table("sep=|\na|b"), (Table{{"a", "b"}}));
  EXPECT_EQ(read_table("a\tb\n\"Yes,\" she said\t2"),
            (Table{{"a", "b"}, {"\"Yes,\" she said", "2"}}));
  EXPECT_TRUE(fails_with([] { read_table("a,b\n\"open,1\n2,3\n"); }, "line 2 is never closed"));
}

}  // namespace
}  // namespace clearhead::test
