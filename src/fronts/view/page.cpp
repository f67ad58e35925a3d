#include "view/page.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/string_util.h"
#include "formats/base64.h"
#include "view/answer.h"

namespace clearhead::viewer {
namespace {

std::string_view asset(std::string_view name) {
  return std::ranges::find(assets(), name, &Asset::name)->content;
}

/// style.css comes first, as the others build on it.
std::string styles() {
  std::string all(asset("style.css"));
  for (const Asset& file : assets()) {
    if (file.name.ends_with(".css") && file.name != "style.css") all += file.content;
  }
  return all;
}

/// Lets the modules import each other by name, though all are inside the page.
std::string import_map() {
  std::vector<std::string> entries;
  for (const Asset& file : assets()) {
    if (!file.name.ends_with(".js")) continue;
    entries.push_back(fmt::format(R"("viewer/{}":"data:text/javascript;charset=utf-8;base64,{}")",
                                  file.name, base64(file.content)));
  }
  return R"({"imports":{)" + join(entries, ",") + "}}";
}

}  // namespace

std::string assemble_page(std::string_view json) {
  std::string page = replace_all(asset("page.html"), "/*STYLE*/", styles());
  page = replace_all(page, R"("IMPORTS")", import_map());
  // Last, as it holds users' text. With no < in it, nothing can end its script element.
  return replace_all(page, R"("DATA")", replace_all(json, "<", "\\u003c"));
}

}  // namespace clearhead::viewer
