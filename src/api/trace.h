// Runs `edge`, the reducer and `node` on traced values, which makes one program of them.
#pragma once

#include "api/signature.h"

namespace tiga::api {

struct Recording {
  Signature signature;
  ir::Program program;
};

Recording trace(const v1::MessagePassing& program, const v1::Graph& graph,
                const v1::Inputs& inputs);

}  // namespace tiga::api
