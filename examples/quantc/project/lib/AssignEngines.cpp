#include "quantc/Passes.h"

namespace quantc {
#define GEN_PASS_DEF_ASSIGNENGINES
#include "quantc/Passes.h.inc"
} // namespace quantc

using namespace mlir;
using namespace quantc;

namespace {

/// A softmax keeps a whole row in the DSP's local memory.
constexpr int64_t kMaxSoftmaxRow = 4096;

StringRef engineFor(Operation *op) {
  if (isa<ConvolutionOp>(op))
    return "conv";
  if (isa<SliceOp, ConcatOp, UntileOp>(op))
    return "dma";
  return "dsp";
}

LogicalResult checkLimits(Operation *op) {
  auto softmax = dyn_cast<SoftmaxOp>(op);
  if (!softmax || softmax.getType().getRank() == 0)
    return success();
  int64_t row = softmax.getType().getShape().back();
  if (row <= kMaxSoftmaxRow)
    return success();
  return emitError(op->getLoc()) << "softmax over " << row << " elements exceeds the limit of "
                                 << kMaxSoftmaxRow;
}

struct AssignEnginesPass : quantc::impl::AssignEnginesBase<AssignEnginesPass> {
  void runOnOperation() override {
    getOperation()->walk([&](Operation *op) {
      if (!isa_and_present<QuantcDialect>(op->getDialect()))
        return;
      if (failed(checkLimits(op)))
        return signalPassFailure();
      op->setAttr("engine", StringAttr::get(&getContext(), engineFor(op)));
    });
  }
};

} // namespace
