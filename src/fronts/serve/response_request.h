// What /v1/responses may ask for. The server stores nothing, so each request has the whole
// conversation.
#pragma once

#include "serve/completion_request.h"

namespace clearhead::serve {

CompletionRequest read_response_request(const Engine& engine, const Json& body,
                                        Allowance& allowance);

}  // namespace clearhead::serve
