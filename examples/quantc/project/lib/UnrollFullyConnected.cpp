#include "quantc/Passes.h"

namespace quantc {
#define GEN_PASS_DEF_UNROLLFULLYCONNECTED
#include "quantc/Passes.h.inc"
} // namespace quantc

using namespace mlir;
using namespace quantc;

namespace {

struct UnrollReduction : OpRewritePattern<FullyConnectedOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(FullyConnectedOp op, PatternRewriter &rewriter) const override {
    int64_t channels = typeOf(op.getWeights()).getDimSize(0);
    if (channels <= kMaxChannels)
      return failure();

    Value sum;
    for (int64_t first = 0; first < channels; first += kMaxChannels) {
      int64_t size = std::min(kMaxChannels, channels - first);
      Location loc = appendLoc(op.getLoc(), "matmul_" + Twine(first / kMaxChannels));
      Value input = createSlice(rewriter, appendLoc(loc, "input"), op.getInput(), 1, first, size);
      Value weights =
          createSlice(rewriter, appendLoc(loc, "weights"), op.getWeights(), 0, first, size);
      Value part =
          FullyConnectedOp::create(rewriter, loc, op.getType(), input, weights, op.getFirstRow());
      if (sum)
        part = AddOp::create(rewriter, appendLoc(loc, "sum"), op.getType(), sum, part);
      sum = part;
    }
    rewriter.replaceOp(op, sum);
    return success();
  }
};

struct UnrollFullyConnectedPass : quantc::impl::UnrollFullyConnectedBase<UnrollFullyConnectedPass> {
  void runOnOperation() override {
    if (failed(applyGreedily<UnrollReduction>(getOperation())))
      signalPassFailure();
  }
};

} // namespace
