// Parsing MLIR's headers is most of a file's compile time, so it is done once.
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "quantc/Passes.h"
