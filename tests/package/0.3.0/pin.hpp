#pragma once

// The programs in this folder use every public name that 0.3.0 added. Later versions must build them as they are.
// Each `pin` names a struct's members, and initialises them in their order.

#include "../0.1.0/pin.hpp"

namespace pinned_0_3 {

using pinned::in_order;
using pinned::use;

}  // namespace pinned_0_3
