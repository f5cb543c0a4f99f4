// See kernel/row_copy.h.
#pragma once

#include "kernel/row_copy.h"
#include "support/parallel.h"

namespace tiga::cpu {

void take_rows(const kernel::RowCopy& rows, const Workers& workers);
void add_rows(const kernel::RowCopy& rows, const Workers& workers);

}  // namespace tiga::cpu
