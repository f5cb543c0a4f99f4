// A product with very few rows or columns would leave a tile's registers or lanes empty. As
// elementwise terms and a fold it is fused with its neighbours instead.
#pragma once

#include "rewrite/context.h"

namespace tiga::rewrite {

ir::Program expand_thin_products(const ir::Program& program, Context& context);

}  // namespace tiga::rewrite
