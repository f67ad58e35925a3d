#include "api/json_fields.h"
#include "view/answer.h"
#include "view/page.h"

namespace clearhead {

std::string Circuit::show() const {
  std::string data;
  viewer::Answer out(data, viewer::Packing::exact);
  out.key("figures").open('[');
  out.open('{');
  out.field("kind", "circuit");
  ResultWriter(out).fields(*this);
  out.close('}');
  out.close(']');
  out.finish();
  return viewer::assemble_page(data);
}

}  // namespace clearhead
