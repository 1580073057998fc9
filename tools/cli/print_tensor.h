#ifndef NDWIRE_TOOLS_CLI_PRINT_TENSOR_H_
#define NDWIRE_TOOLS_CLI_PRINT_TENSOR_H_

#include "ndwire/tensor.h"

namespace ndwire::cli {

// Prints every element, in nested brackets with a line for each row. Numbers
// have the fewest digits that tell them apart. Returns the exit status.
int PrintTensor(const Tensor& tensor);

}  // namespace ndwire::cli

#endif  // NDWIRE_TOOLS_CLI_PRINT_TENSOR_H_
